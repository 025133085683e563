"""Generated tests keep to what Android 13's validation and CPU executor really do."""

import re

import numpy as np
import pytest

import nnspec
from nnspec.judge.compliance import needed_version, without_defaults
from nnspec.operators.nnapi.settings import settings_of
from tests.support.nnapi import case, result, tensor

_ACCEPTED_OR_CRASHES = (
    r"activation|padding|stride",
    r"(GATHER|SLICE): output .* has scale \S+ and zero point",
    r"(RNN|SVDF|LSTM|HASHTABLE_LOOKUP): .* has (shape|rank) .*expected",
    r"(RESHAPE: shape|TILE: multiples).* has (rank|\d+ entries)",
    r"SVDF: rank .* is 0",
)


def test_a_negative_test_breaks_only_a_rule_that_the_executor_enforces():
    operators = "ADD,MAX_POOL_2D,GROUPED_CONV_2D,GATHER,SLICE,STRIDED_SLICE,RNN,SVDF,HASHTABLE_LOOKUP,RESHAPE,TILE"
    reasons = [test.notes[0] for test in nnspec.generate(400, op=operators, type="quant8,float32", invalid=True)]
    # Validation refuses a wrong type or count of operands before the executor sees them.
    reasons = [reason for reason in reasons if not re.search(r"has type|inputs, expected", reason)]
    assert len(reasons) > 100
    assert [reason for reason in reasons if re.search("|".join(_ACCEPTED_OR_CRASHES), reason)] == []


@pytest.mark.parametrize(("filter_scale", "output_scale", "version"), [(0.5, 0.25, "V1_0"), (2.0, 4.0, "V1_2")])
def test_the_version_of_a_convolution_goes_by_the_scale_of_its_filter(filter_scale, output_scale, version):
    x, weights = tensor([[[[3]]]], "uint8", 1.0), tensor([[[[2]]]], "uint8", filter_scale)
    bias, out = tensor([0], "int32", filter_scale), result("uint8", output_scale, shape=(1, 1, 1, 1))
    assert needed_version(case("CONV_2D", x, weights, bias, 2, 1, 1, 0, out=out).graph).version == version


def test_a_trailing_default_counts_as_it_is_written():
    graph = case("SOFTMAX", tensor([[0.0, 0.0]]), 1.0, -1, out=result(shape=(1, 2))).graph
    assert (needed_version(graph).version, needed_version(without_defaults(graph)).version) == ("V1_2", "V1_0")


@pytest.mark.parametrize("operations", [1, 3])
def test_the_stated_version_holds_with_and_without_trailing_defaults(operations):
    tests = nnspec.generate(60, op="SOFTMAX,MAX_POOL_2D,RESIZE_BILINEAR", type="float32", operations=operations)
    assert {"V1_0", "V1_2"} <= {test.min_version for test in tests}
    for test in tests:
        assert test.min_version == needed_version(test.graph).version
        assert test.min_version == needed_version(without_defaults(test.graph)).version


def _operands(test):
    given = dict(zip(test.graph.inputs, test.input_arrays, strict=True))
    return [given[x] if x.data is None else x.fit(x.data) for x in test.graph.operations[0].inputs]


def test_a_cell_that_sums_in_float16_passes():
    def device(test):
        x, weights, recurrent, bias, state, _ = _operands(test)
        sums = np.tile(bias, (len(x), 1))
        for values, matrix in ((x, weights), (state, recurrent)):
            for at in range(values.shape[1]):
                sums += values[:, at, np.newaxis] * matrix[:, at]
        activation = settings_of(test.graph.operations[0])["activation"]
        return [activation(sums.astype(np.float32)).astype(np.float16)] * 2

    assert all(nnspec.test(nnspec.generate(200, op="RNN", type="float16", seed=5), device))


def test_the_signed_twin_of_a_resize_is_within_one_step():
    for test in nnspec.generate(150, op="RESIZE_BILINEAR", type="quant8"):
        x, *settings = _operands(test)
        twin = tensor(x.astype(int) - 128, "int8", 1.0)
        [found] = nnspec.run(
            case("RESIZE_BILINEAR", twin, *(each.item() for each in settings), out=result("int8", 1.0))
        )
        assert np.abs(found.astype(int) + 128 - test.expected_arrays[0]).max() <= 1, test.name
