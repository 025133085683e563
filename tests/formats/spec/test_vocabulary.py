"""Operands, models, examples and variations. Expected values follow from AOSP's documented rules."""

import pytest

import nnspec
from nnspec.formats import files
from tests.support import specs

RELU = """
x = Input("x", "TENSOR_FLOAT32", "{2}")
y = Output("y", "TENSOR_FLOAT32", "{2}")
model = Model().Operation("RELU", x).To(y)
"""


def names(things):
    return [thing.name for thing in things]


def by_name(name):
    return {test.name: test for test in specs.fixture(name)}


def tensor(test, name):
    return next(each for each in test.graph.tensors if each.name == name)


@pytest.mark.parametrize("name", ["variations", "subgraphs", "axes"])
def test_every_variation_still_computes_its_expected_values(name):
    assert all(nnspec.check(test) for test in specs.fixture(name))


def test_variations_multiply_and_the_last_changes_fastest():
    tests = specs.fixture("variations")
    assert len(tests) == 2 * 4 * 4 * 4
    assert names(tests[:5]) == [
        "variations_nhwc_none",
        "variations_nhwc_none_all_inputs_as_internal",
        "variations_nhwc_none_all_tensors_as_inputs",
        "variations_nhwc_none_all_tensors_as_inputs_all_inputs_as_internal",
        "variations_nhwc_none_relaxed",
    ]


def test_layout_activation_and_type_are_applied_in_order():
    test = by_name("variations")["variations_nchw_relu6_channelQuant8"]
    assert test.inputs[0].tolist() == [102, 112, 104, 108]
    assert test.expected[0].tolist() == [73, 88, 64, 64]
    assert tensor(test, "weights").data.tolist() == [4, 2, -2, 4]
    assert tensor(test, "bias").data.tolist() == [2, -32]
    assert tensor(test, "bias").quantization.channel_scales == ()
    assert [tensor(test, name).data.tolist() for name in ("act", "layout")] == [[3], [True]]


def test_values_keep_all_their_digits_until_a_conversion_rounds_them():
    plain, converted = specs.read(RELU + "Example({x: [0.1, -0.0], y: [0, 0]}).AddVariations('float16')")[::2]
    assert repr(plain.inputs[0].tolist()) == "[0.1, -0.0]"
    assert repr(converted.inputs[0].tolist()) == "[0.10000000149011612, 0.0]"


def test_axis_variations_are_named_by_rank_and_axis():
    assert [name.removeprefix("axes_") for name in by_name("axes")] == [
        f"dim{rank}_axis{axis}{sign}" for rank, axis in ((2, 0), (2, 1), (1, 0)) for sign in ("", "_neg")
    ]


def test_inputs_become_internal_behind_an_addition_of_zero():
    _, varied = specs.read(RELU + "Example({x: [1, 2], y: [1, 2]})")
    assert names(varied.graph.tensors) == ["x", "y", "x_new", "placeholder", "param"]
    assert [operation.operator for operation in varied.graph.operations] == ["ADD", "RELU"]


def test_outputs_become_internal():
    _, _, varied = specs.read(RELU + "Example({x: [1, 2], y: [1, 2]}).AddVariations(AllOutputsAsInternalCoverter())")
    assert (varied.name, names(varied.graph.outputs)) == ("t_all_outputs_as_internal", ["y_new"])


def test_a_subgraph_that_is_used_twice_is_converted_once():
    test = by_name("subgraphs")["subgraphs_T_quant8"]
    main, add, sub = test.graph.walk()
    assert (add.name, sub.name) == ("add", "sub")
    assert add.operations[0].inputs[1].data.tolist() == [12, 14]
    assert [names(operation.outputs) for operation in main.operations] == [["half"], ["y2"]]


def test_left_out_and_ignored_operands():
    test = specs.fixture("lifetimes")[0]
    assert names(each for each in test.graph.tensors if each.omitted) == ["absent", "empty", "skipped"]
    assert (test.ignored, test.expect_failure, test.min_version) == ({1}, True, "AIDL_V2")
    assert [values.tolist() for values in test.expected[1:]] == [[0, 0], [0]]
    assert names(each for each in test.graph.tensors if each.shared_memory) == ["shared"]


@pytest.mark.parametrize("feed", ["{x: [1, 2]}", "{x: [1, 2], y: []}", "{x: [1, 2], y: None}", "({x: [1, 2]}, {})"])
def test_blank_outputs_have_no_values(feed):
    assert all(test.expected == (None,) for test in specs.read(f"{RELU}Example({feed}).AddVariations('float16')"))


def test_a_model_without_an_example_is_one_test():
    (test,) = specs.read(RELU, "dir/my.model.mod.py")
    assert (test.name, test.inputs, test.expected) == ("my", (None,), (None,))
    assert test.graph.operations[0].location[1:3] == (4, 17)


def test_examples_of_one_model_are_merged_and_numbered():
    tests = specs.read(RELU + "for name in (None, 'b', None): Example({}, name=name).DisableLifeTimeVariation()")
    assert names(tests) == ["t", "t_2", "t_b"]


def test_lists_are_read_when_the_spec_has_ended():
    test, _ = specs.read(RELU + "values = [1, 2]\nExample({x: values, y: values})\nvalues[0] = 9")
    assert test.inputs[0].tolist() == [9, 2]


@pytest.mark.parametrize(
    ("path", "more", "version"),
    [
        ("V1_2/t.mod.py", "", "V1_2"),
        ("AIDL_V3/t.mod.py", "", "AIDL_V3"),
        ("V1_3_cts_only/t.mod.py", "", "UNKNOWN"),
        ("V1_0/V1_1/AIDL_V1/t.mod.py", "", "UNKNOWN"),
        ("V1_2/t.mod.py", "model.IntroducedIn('V1_0')", "V1_0"),
        ("V1_2/t.mod.py", "model.IntroducedIn('V1_0'); Example.SetVersion('V1_1', 't')", "V1_1"),
        ("V1_2/t.mod.py", "model.RelaxedExecution(True); Example.SetVersion('V1_1', 't')", "UNKNOWN"),
    ],
)
def test_version(path, more, version):
    assert specs.read(f"{RELU}Example({{}})\n{more}", path)[0].min_version == version


def test_dialects_of_android_9_and_10():
    tests = specs.read("""
        x, y = Input("x", "TENSOR_FLOAT32", "{1, 1}"), Output("y", "TENSOR_FLOAT32", "{1, 1}")
        w, b = Parameter("w", "TENSOR_FLOAT32", "{1, 1}", [math.e]), Parameter("b", "TENSOR_FLOAT32", "{1}", np.ones(1))
        Model().FullyConnected(x, w, b, 0).To(y)
        Example(({x: [0]}, {y: [1]})).AddInput(w).DisableLifeTimeVariation()
    """)
    assert [(test.name, names(test.graph.inputs)) for test in tests] == [
        ("t", ["x"]),
        ("t_weight_as_input", ["x", "w"]),
    ]
    assert tests[0].graph.operations[0].operator == "FULLY_CONNECTED"


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("    ", "\t").rstrip(),
        lambda text: text.replace("\n", "  # gr\u00fc\u00df\n\n\f\n") + "  # no final newline",
        lambda text: text.replace(" = ", " \\\n = ").replace("rows", "r\u00e4der"),
    ],
)
def test_a_spec_as_people_save_it_gives_the_same_tests(resave):
    path = next(path for path in specs.FIXTURES if path.name == "axes.mod.py")
    tests = specs.spec.read(files.decode(resave(path.read_text()).encode(), path), path)
    assert [test.expected[0].tolist() for test in tests] == [
        test.expected[0].tolist() for test in specs.fixture("axes")
    ]
