import pytest

import nnspec
from nnspec.judge.outcome import is_refusal

MODELS = """
def model(operator, kind, *rest):
    a, b = Input("a", ("TENSOR_INT32", [1])), Input("b", ("TENSOR_INT32", [1]))
    return Model().Operation(operator, a, b, *rest).To(Output("c", (kind, [1])))

less, greater = model("LESS", "TENSOR_BOOL8"), model("GREATER", "TENSOR_BOOL8")
add, mul = model("ADD", "TENSOR_INT32", 0), model("MUL", "TENSOR_INT32", 0)
x, y, z = Input("x", ("TENSOR_INT32", [1])), Input("y", ("TENSOR_INT32", [1])), Output("z", ("TENSOR_INT32", [1]))
"""


@pytest.fixture
def run(tmp_path):
    def run_call(call, x, y, limit=50):
        spec = tmp_path / "control.mod.py"
        spec.write_text(
            f"{MODELS}main = Model().Operation({call}).To(z)\nExample({{x: [{x}], y: [{y}], z: [0]}}, model=main)"
        )
        with nnspec.limited(nnspec.Limits(loop_iterations=limit)):
            return nnspec.run(nnspec.load(spec)[0])[0].item()

    return run_call


@pytest.mark.parametrize(("condition", "expected"), [(True, 7), (False, 12)])
def test_if_runs_one_branch(run, condition, expected):
    assert run(f'"IF", Parameter("p", ("TENSOR_BOOL8", [1]), [{condition}]), add, mul, x, y', 3, 4) == expected


@pytest.mark.parametrize(("start", "expected"), [(-20, 8), (9, 9)])
def test_while_runs_until_its_condition_fails(run, start, expected):
    assert run('"WHILE", less, add, x, y', start, 7) == expected


@pytest.mark.parametrize(("limit", "is_refused"), [(nnspec.Limits.loop_iterations, True), (50, False)])
def test_an_endless_loop_meets_the_limit_which_is_a_refusal_unless_it_was_lowered(run, limit, is_refused):
    with pytest.raises(nnspec.LimitError, match="loop-iterations") as caught:
        run('"WHILE", greater, add, x, y', 2, 1, limit)
    assert is_refusal(caught.value) is is_refused


def test_a_loop_whose_values_stand_still_is_known_to_be_endless(run):
    with pytest.raises(nnspec.InvalidError, match="never ends"):
        run('"WHILE", greater, add, x, y', 1, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('"WHILE", add, mul, x, y', "the condition gives TENSOR_INT32"),
        ('"WHILE", less, greater, x, y', "of the body is TENSOR_BOOL8"),
        ('"WHILE", less, add, x, y, y', "the condition has 2 inputs, expected 3"),
        ('"IF", Parameter("p", ("TENSOR_BOOL8", [1]), [True]), add, less, x, y', "of the else model is TENSOR_BOOL8"),
    ],
)
def test_models_must_fit_the_operation(run, call, message):
    with pytest.raises(nnspec.InvalidError, match=message):
        run(call, 1, 2)
