"""What a graph needs, against `tosa-opt`'s validation."""

import numpy as np
import pytest

from nnspec.model.capabilities import Capabilities
from nnspec.model.dtypes import TosaType as T
from nnspec.model.errors import InvalidError
from nnspec.operators.tosa import OPERATORS
from nnspec.operators.tosa.declaration import operator
from nnspec.operators.tosa.profiles import FLOATS, type_table
from nnspec.operators.tosa.requirements import cautions, lacking
from tests.support import arm
from tests.support import tosa_graphs as g
from tests.support.tosa_graphs import const, op, shape, tensor


def pool(kernel=1, stride=1):
    window = {"kernel": (1, kernel), "stride": (stride, 1), "pad": (0, 0, 0, 0), "nan_mode": "PROPAGATE"}
    return op("MAX_POOL2D", [tensor(T.INT8, 1, 1, kernel, 1)], tensor(T.INT8, 1, 1, 1, 1), **window)


def dilated(past):
    operands = [tensor(T.INT8, 1, 1, 4097 + past, 1), const(T.INT8, np.ones((1, 1, 2, 1))), const(T.INT32, [0])]
    window = {"pad": (0, 0, 0, 0), "stride": (1, 1), "dilation": (1, 4096 + past), "local_bound": False}
    return op("CONV2D", operands + [const(T.INT8, [0])] * 2, tensor(T.INT32, 1, 1, 1, 1), acc_type=T.INT32, **window)


def enlarged(past):
    operands = [tensor(T.INT8, 1, 2, 1, 1), shape(256 + past, 1, 1, 1), shape(0, 0), shape(0, 0)]
    return op("RESIZE", operands, tensor(T.INT8, 1, 257 + past, 1, 1), mode="NEAREST")


@pytest.mark.parametrize(
    ("build", "kind"),
    [
        (lambda past: pool(kernel=8192 + past), "window"),
        (lambda past: pool(stride=8192 + past), "stride"),
        (dilated, "window"),
        (enlarged, "scale"),
        (lambda past: op("ABS", [tensor(T.INT32, *[1] * (6 + past))], tensor(T.INT32, *[1] * (6 + past))), "rank"),
        (lambda past: op("CONCAT", [tensor(T.INT8, 1)] * (64 + past), tensor(T.INT8, 64 + past), axis=0), "list"),
    ],
)
@pytest.mark.parametrize("past", [0, 1])
def test_level(build, kind, past, tmp_path):
    test = g.case(build(past))
    assert [kind in lack for lack in lacking(test.graph, Capabilities(level="8k"))] == [True] * past
    assert ["level 8K" in note for note in cautions(test.graph)] == [True] * past
    assert not lacking(test.graph, Capabilities(level="none"))
    assert bool(arm.validate(arm.write_folder(test, tmp_path), test).returncode) == past


@pytest.mark.parametrize(
    ("operations", "device", "lacks"),
    [
        ([g.example("ADD")], {"profiles": "fp"}, []),
        ([g.example("CLZ")], {"profiles": "tosa-pro-fp"}, ["the int profile"]),
        ([g.example("CLZ"), g.example("EXP")], {"profiles": "pro_int"}, ["the fp profile"]),
        ([g.example("CLZ"), g.example("EXP")], {"profiles": "fp"}, ["the int profile"]),
        ([g.example("CLZ"), g.example("EXP")], {"profiles": "INT, fp"}, []),
        ([g.rescale(T.INT32, T.INT8)], {"extensions": "none"}, ["the doubleround extension"]),
        ([g.rescale(T.INT32, T.INT8), g.looping()], {"extensions": "doubleround"}, ["the controlflow extension"]),
    ],
)
def test_profiles_and_extensions(operations, device, lacks):
    assert lacking(g.case(*operations).graph, Capabilities.named(**device)) == lacks


def test_a_graph_with_floats_is_never_listed_for_integer_devices(tmp_path):
    test = g.answered(g.case(g.example("CLZ"), g.example("EXP")))
    assert arm.describe(arm.write_folder(test, tmp_path))["test_requirements"]["profiles_supported"] == ["tosa-pro-fp"]
    assert cautions(test.graph) == ["it needs the int profile as well as the fp profile"]


def test_a_mistyped_capability():
    with pytest.raises(InvalidError, match='no extension "doublerund"; did you mean "doubleround"'):
        Capabilities.named(extensions="doublerund")


@pytest.mark.parametrize(
    ("inputs", "outputs", "facts", "message"),
    [
        ("input T[*shape]", "output: T[*shape]", {}, "cannot read"),
        ("input: U[*shape]", "output: T[*shape]", {}, "neither a column nor a type"),
        ("inptu: T[*shape]", "output: T[*shape]", {}, "takes input"),
        ("input: T[*shape]", "output: T[*shape]", {"verify": lambda axis: None}, "takes axis"),
        ("input: T[*shape]", "output: T[*shape]", {"spans": {"x": lambda: None}}, "no input x"),
        ("input: T[N]", "output: T[M]", {}, "needs a rule"),
    ],
)
def test_a_mistyped_declaration_fails_at_once(inputs, outputs, facts, message):
    with pytest.raises(ValueError, match=message):
        operator("MISTYPED", inputs, outputs, type_table(FLOATS), **facts)(lambda input: input)
    assert "MISTYPED" not in OPERATORS
