import numpy as np


def written(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*.npy"))


def test_names_become_safe_and_distinct_files(cli, layers, tmp_path):
    cli("run", layers, "--trace", "-o", tmp_path / "out")
    folder = tmp_path / "out" / "net"
    assert written(folder) == ["result-0.npy", "trace/CONV~2.npy", "trace/a_.._sum.npy", "trace/conv.npy"]
    assert (np.load(folder / "trace/CONV~2.npy").ravel() == np.load(folder / "result-0.npy")).all()


def test_each_pass_of_a_loop_has_its_files(cli, spec, tmp_path):
    source = spec(
        """def model(operator, name, kind, *rest):
    return Model().Operation(operator, Input("i", (I32, [1])), *rest).To(Output(name, (kind, [1])))
condition, body = model("LESS", "more", "TENSOR_BOOL8", [20]), model("ADD", "next", I32, [10], 0)
x, y = Input("x", (I32, [1])), Output("y", (I32, [1]))
Example({x: [1], y: [21]}, model=Model().Operation("WHILE", condition, body, x).To(y))"""
    )
    cli("run", source, "--trace", "-o", tmp_path / "out")
    trace = tmp_path / "out" / "net" / "trace"
    found = {name.removesuffix(".npy"): np.load(trace / name).item() for name in written(trace)}
    assert found == {"more": True, "more@2": True, "more@3": False, "next": 11, "next@2": 21}
    assert cli("explain", source, "--at", "next@2:0").test["explanation"]["value"] == "21"
