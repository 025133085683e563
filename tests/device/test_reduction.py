"""`reduce`: each of its passes, and that it keeps to the failure that it was given."""

import re

import numpy as np
import pytest

import nnspec
from nnspec.device import reduction
from nnspec.judge.translation import to_tosa
from nnspec.model.arithmetic import Arithmetic, Rounding
from nnspec.runtime.interpreter import execute
from tests.support import arm, functions
from tests.support.command import BLUR, EDGES, STROKES
from tests.support.functions import operators, spoiling

CHAIN = """
kind = lambda size: ("TENSOR_QUANT8_ASYMM_SIGNED", [1, size, size, 4], 0.5, 0)
x, y = Input("x", kind(12)), Output("y", kind(3))
a, b, c = Internal("a", kind(12)), Internal("b", kind(6)), Internal("c", kind(6))
model = Model().Operation("RELU", x).To(a).Operation("MAX_POOL_2D", a, 2, 2, 2, 2, 2, 0).To(b)
model.Operation("RELU6", b).To(c).Operation("AVERAGE_POOL_2D", c, 2, 2, 2, 2, 2, 0).To(y)
"""


def chain():
    return nnspec.loads(CHAIN)[0]


def reduced(test, device, **choices):
    outcome = nnspec.reduce(test, device, **choices)
    assert not outcome and outcome.details.stopped is None
    assert not nnspec.test(outcome.details.test, device)[0]
    return outcome.details.test


def losing_the_second_channel(test):
    def spoil(values):
        values[..., 1:2] ^= 1

    return spoiling(test, lambda operation: operation.operator == "CONV_2D", spoil)


def test_the_layer_is_found_and_its_dimensions_are_cropped():
    small = reduced(nnspec.load(STROKES)[0], losing_the_second_channel)
    assert operators(small) == ["CONV_2D"] and small.graph.outputs[0].shape == (1, 1, 1, 2)
    assert nnspec.reduce(nnspec.load(STROKES)[0], nnspec.run)


def test_a_dimension_is_cropped_around_the_wrong_value():
    [test] = nnspec.loads("""
x, y = Input("x", ("TENSOR_INT32", [4000])), Output("y", ("TENSOR_INT32", [4000]))
Model().Operation("ABS", x).To(y)
Example({x: list(range(4000))}).DisableLifeTimeVariation()
""")
    outcome = nnspec.reduce(test, lambda test: [np.where(each == 2345, 0, each) for each in nnspec.run(test)])
    assert outcome.details.test.input_arrays[0].tolist() == [2345] and outcome.details.runs <= 4


def test_attributes_are_lowered_and_values_that_do_not_matter_become_zero():
    small = reduced(nnspec.layers(chain())[1], functions.all_wrong)
    assert [each.data.item() for each in small.graph.operations[0].inputs[2:6]] == [1, 1, 1, 1]
    assert not small.input_arrays[0].any()


def test_the_bias_keeps_the_accumulator_on_which_a_rounding_fails():
    small = reduced(nnspec.layers(nnspec.load(EDGES)[0])[0], functions.rounding_once)
    [operation] = small.graph.operations
    assert small.graph.outputs[0].size == 1 and (small.input_arrays[0] == operation.inputs[0].zero_point).all()


def test_a_tosa_layer_is_reduced_to_its_one_failing_operation():
    def device(test):
        assert "RESCALE" not in operators(test), "no rescaling"
        return nnspec.run(test)

    small = reduced(nnspec.load(BLUR)[0], device)
    assert operators(small) == ["RESCALE"] and small.graph.outputs[0].size == 1


def test_the_failing_layer_of_a_long_model_is_found_by_halves():
    [test] = nnspec.loads("""
kind = ("TENSOR_INT32", [1])
tensors = [Input("x", kind)] + [Internal("t%d" % at, kind) for at in range(63)] + [Output("y", kind)]
model = Model()
for at in range(64):
    model.Operation("NEG" if at == 20 else "ABS", tensors[at]).To(tensors[at + 1])
""")
    outcome = nnspec.reduce(test, lambda test: 1 / 0 if "NEG" in operators(test) else nnspec.run(test))
    assert operators(outcome.details.test) == ["NEG"] and outcome.details.runs < 20


def test_layers_are_tried_alone_if_the_device_does_not_support_the_whole():
    def device(test):
        if "RELU" in operators(test):
            raise nnspec.UnsupportedError("no RELU")
        return functions.all_wrong(test) if "RELU6" in operators(test) else nnspec.run(test)

    assert operators(reduced(chain(), device)) == ["RELU6"]


def test_a_fault_that_needs_two_layers_keeps_both():
    def fusing(test):
        pooled = {each.outputs[0] for each in test.graph.operations if each.operator == "MAX_POOL_2D"}
        inner = pooled - set(test.graph.outputs)
        return spoiling(test, lambda operation: operation.inputs[0] in inner, lambda values: values.fill(99))

    small = reduced(chain(), fusing)
    assert operators(small) == ["MAX_POOL_2D", "RELU6"] and small.graph.inputs[0].size <= 4


def test_an_error_that_a_later_layer_hides_is_found():
    def spoil(values):
        values[values > 20] -= 1  # which RELU6 clamps

    def device(test):
        return spoiling(test, lambda operation: operation.operator == "RELU", spoil)

    assert nnspec.test(chain(), device)[0] and operators(reduced(chain(), device)) == ["RELU"]


@pytest.mark.parametrize("with_many_outputs", [lambda test: 1 / 0, functions.all_wrong])
def test_a_failure_that_only_exposing_the_layers_causes_is_not_reported(with_many_outputs):
    assert nnspec.reduce(chain(), lambda test: with_many_outputs(test) if test.graph.outputs[1:] else nnspec.run(test))


def bug_and_limit(test):
    _, rows, _, channels = test.graph.inputs[0].shape
    assert rows > 3, f"an image of {rows} rows is too small"
    assert channels < 3 and "RELU6" not in operators(test), f"a line buffer of {rows * channels} overflows"
    return nnspec.run(test)


def test_a_crash_keeps_its_signature():
    outcome = nnspec.reduce(nnspec.layers(chain())[0], bug_and_limit)
    assert "overflows" in outcome.reason and outcome.details.test.graph.inputs[0].shape == (1, 4, 1, 3)


def test_match_names_the_failure_to_keep():
    def device(test):
        for name in operators(test):
            if "POOL" in name:
                raise ValueError(f"no {name}")
        return nnspec.run(test)

    assert operators(reduced(chain(), device, match=re.compile("no AVERAGE"))) == ["AVERAGE_POOL_2D"]
    with pytest.raises(nnspec.InvalidError, match='not with "no CONV"'):
        nnspec.reduce(chain(), device, match="no CONV")


def test_wrong_values_do_not_slip_into_a_mere_difference_of_rounding():
    def device(test):
        is_pool = lambda operation: operation.operator == "AVERAGE_POOL_2D"  # noqa: E731
        return spoiling(test, is_pool, functions.flip_last, Arithmetic(rounding=Rounding.SINGLE))

    assert operators(reduced(nnspec.load(EDGES)[0], device)) == ["AVERAGE_POOL_2D"]


def test_a_convention_that_only_one_operator_follows_is_found_in_its_layer():
    def device(test):
        def observe(graph, operation, inputs, outputs):
            if operation.operator == "CONV_2D":
                [layer] = [each for each in nnspec.layers(test) if operators(each) == ["CONV_2D"]]
                [outputs[0].data] = functions.rounding_once(layer)

        return execute(test, observer=observe)

    outcome = nnspec.reduce(nnspec.load(EDGES)[0], device)
    assert operators(outcome.details.test) == ["CONV_2D"] and "single rounding" in outcome.details.conventions


def test_an_omitted_operand_and_a_rank_that_changes():
    [test] = nnspec.loads("""
kind = lambda *shape: ("TENSOR_QUANT8_ASYMM", list(shape), 1.0, 0)
axes = Parameter("axes", ("TENSOR_INT32", [0]), None)
Model().Operation("SQUEEZE", Input("x", kind(4, 4, 3, 1)), axes).To(Output("y", kind(4, 4, 3)))
""")
    assert reduced(test, functions.last_wrong).graph.inputs[0].size == 1


def test_the_best_test_survives_the_budget_and_an_error_in_a_pass(monkeypatch):
    outcome = nnspec.reduce(nnspec.load(STROKES)[0], losing_the_second_channel, most_runs=4)
    assert (outcome.details.runs, outcome.details.stopped) == (4, "out of runs")
    monkeypatch.setattr(reduction, "crop_dimensions", lambda search: 1 / 0)
    outcome = nnspec.reduce(nnspec.load(STROKES)[0], losing_the_second_channel)
    assert "ZeroDivisionError" in outcome.details.stopped and operators(outcome.details.test) == ["CONV_2D"]


def test_reduce_writes_a_tosa_test_and_the_same_as_a_spec(on, tmp_path):
    ended, _ = on("spoil-convolutions", EDGES, name="reduce")
    [folder] = (tmp_path / "out").iterdir()
    [spec] = nnspec.load(folder / "reduced.mod.py")
    assert ended.status == 1 and nnspec.check(spec, exact=True)
    assert arm.results(folder)[0].tobytes() == to_tosa(spec).expected[0].tobytes() == spec.expected[0].tobytes()
