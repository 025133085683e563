import click
import numpy as np
import pytest

import nnspec
from nnspec.diagnose import explain as explaining
from nnspec.diagnose.explain import Explained, Place
from nnspec.runtime.interpreter import execute
from tests.support.nnapi import case, per_channel, random_tensor, result, tensor


def explain(test, place):
    """The explanation as the report has it."""
    return Explained(explaining.explain(test, place))["explanation"]


def steps(explanation):
    return {step["step"]: step["value"] for step in explanation["steps"]}


def test_every_step_of_a_layer(cli, spec):
    source = spec(
        """x, y = Input("x", (Q8, [1, 2], 0.5, 1)), Output("y", (Q8, [1, 1], 1.0, 10))
w, b = Parameter("w", (Q8, [1, 2], 0.5, 0), [3, -1]), Parameter("b", (I32, [1], 0.25, 0), [-2])
Model().Operation("FULLY_CONNECTED", x, w, b, 1).To(y)
Example({x: [4, 3], y: [12]})"""
    )
    done = cli("explain", source, "--at", "0,0")
    assert steps(done.test["explanation"]) == {
        "sum of products": 7,
        "bias": -2,
        "accumulator": 5,
        "real multiplier": "0.25",
        "fixed-point multiplier": 2**30,
        "product": 5 * 2**30,
        "first rounding": 3,
        "second rounding": 2,
        "with zero point": 12,
        "clamped": 12,
    }
    assert [each["value"] for each in done.test["explanation"]["conventions"]] == [12, 11, 11, 11, 12]
    assert done.status == 0
    assert "to 10 .. 127" in done.output


RANDOM = np.random.default_rng(0)
X, OTHER = random_tensor(RANDOM, (1, 3, 4, 5), "uint8", 0.5), random_tensor(RANDOM, (5,), "uint8", 0.3)
WEIGHTS, OUT = per_channel(RANDOM.integers(-99, 99, (3, 2, 2, 3)), [0.01, 0.02, 0.03], 0), result("uint8", 1.7, 120)


@pytest.mark.parametrize(
    "test",
    [
        case("CONV_2D", X, WEIGHTS, [5, -600, 70], 1, 1, 2, 0, True, out=OUT),
        case("TRANSPOSE_CONV_2D", X, WEIGHTS, [5, -600, 70], 1, 0, 0, 1, 2, 1, 0, True, out=OUT),
        case("ADD", X, OTHER, 1, out=OUT),
        case("SUB", OTHER, X, 0, out=OUT),
        case("MUL", X, OTHER, 0, out=result("uint8", 30, 100)),
        case("AVERAGE_POOL_2D", X, 1, 2, 1, 3, 2, 0, True),
        case("MAX_POOL_2D", X, 1, 1, 2, 2, 3, 3),
    ],
    ids=lambda test: test.name,
)
def test_the_last_step_is_the_executors_result(test):
    [expected] = execute(test)
    for index in np.ndindex(expected.shape):
        assert explain(test, Place(None, index))["steps"][-1]["value"] == expected[index]


def test_the_steps_of_a_tosa_graph_lead_to_its_tensors(cli, layers, tmp_path):
    cli("convert", layers, "--to", "tosa", "-o", tmp_path / "tosa")
    [test], explained = nnspec.load(tmp_path / "tosa"), set()
    for operation in test.graph.operations:
        explanation = explain(test, Place(operation.outputs[0].name, (17,)))
        if explanation["steps"]:
            assert str(explanation["steps"][-1]["value"]) == explanation["value"]
            explained.add(operation.operator)
    assert explained == {"CONV2D", "RESCALE", "AVG_POOL2D"}


def test_other_operations_show_their_operands():
    explanation = explain(case("POW", tensor(range(20)), tensor([2])), Place(None, (3,)))
    assert (explanation["value"], explanation["steps"]) == ("9.0", [])
    assert [operand["values"] for operand in explanation["operands"]] == ["3.0 at [3]", "2.0"]


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ("0,108", 'outside "y", which has shape [1, 108]'),
        ("conv:0,0", '2 axes, unlike "conv"'),
        ("conw:0", "did you mean"),
    ],
)
def test_a_place_that_does_not_exist(cli, layers, place, message):
    done = cli("explain", layers, "--at", place)
    assert done.status == 2
    assert message in done.test["reason"]


def test_a_malformed_place(cli, layers):
    with pytest.raises(click.BadParameter):
        cli("explain", layers, "--at", "y:-1")


def test_the_default_is_the_first_output_whatever_tensors_are_named(cli, spec):
    source = spec(
        """x, middle, y = Input("x", (I32, [1])), Internal("result-0", (I32, [1])), Output("y", (I32, [1]))
Model().Operation("NEG", x).To(middle).Operation("ABS", middle).To(y)
Example({x: [5], y: [5]})"""
    )
    assert cli("explain", source, "--at", "0").test["explanation"]["operator"] == "ABS"


def test_a_broadcast_operand_shows_the_element_that_is_used():
    test = case("MAXIMUM", tensor(np.arange(10).reshape(10, 1)), tensor(np.arange(20) * 2))
    assert [each["values"] for each in explain(test, Place(None, (7, 3)))["operands"]] == [
        "7.0 at [7, 0]",
        "6.0 at [3]",
    ]


def test_a_negative_zero_point_is_shown_as_an_addition():
    a, b = tensor([5], "int8", 0.5, -3), tensor([7], "int8", 0.5, 2)
    assert explain(case("MUL", a, b, 0), Place(None, (0,)))["steps"][0]["how"] == "(5 + 3) * (7 - 2)"
