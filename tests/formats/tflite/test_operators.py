"""Each operator and type of a model against LiteRT's reference kernels, as it runs and as it is translated."""

import itertools
import re

import numpy as np
import pytest

import nnspec
from nnspec.formats.inputs import supplied
from nnspec.formats.tflite.writer import render
from nnspec.judge.translation import from_litert, to_litert, to_tosa
from nnspec.model.errors import UnsupportedError
from nnspec.operators.nnapi import OPERATORS
from nnspec.operators.registry import Trait
from tests.support import arm, litert
from tests.support.litert_cases import CASES, built
from tests.support.nnapi import TYPES, result, tensor

SEEDS = range(4)
NOT_IN_TOSA = {"LSH_PROJECTION", "ATAN2"}
NOT_IN_NNAPI = {
    ("ARG_MAX", "bool"),
    ("ARG_MIN", "bool"),
    ("PADV2", "int32"),
    ("PADV2", "int64"),
    ("TFLite_Detection_PostProcess", "uint8"),
} | {("SVDF", "int8"), ("LSTM", "int8"), ("UNIDIRECTIONAL_SEQUENCE_LSTM", "int8")}
NOT_IN_NNAPI |= {("ATAN2", "float32"), ("COS", "float32"), ("GELU", "float32"), ("DIV", "int8"), ("DIV", "uint8")}
DERIVED_OPTIONS = {"quantizedBiasType", "inDataType", "outDataType"}
every_case = pytest.mark.parametrize(("operator", "kind"), CASES)


def loaded(operator, kind, seed):
    content, inputs, expected = built(operator, kind, seed)
    [test] = nnspec.loads(content, "model.tflite")
    return supplied(test, inputs, 0), expected


def assert_same(results, expected, exactly, has_scalars=False):
    for got, wanted in zip(results, expected, strict=True):
        assert got.shape == (wanted.shape or (() if has_scalars else (1,)))
        if exactly or wanted.dtype.kind != "f":
            np.testing.assert_array_equal(got.ravel(), wanted.ravel())
        else:
            np.testing.assert_allclose(got.ravel(), wanted.ravel(), rtol=1e-4, atol=1e-4)


@every_case
def test_results_are_those_of_the_reference_kernels(operator, kind):
    for seed in SEEDS:
        test, expected = loaded(operator, kind, seed)
        traits = [OPERATORS[each.operator].traits for each in test.graph.operations]
        is_repeatable = all(each & (Trait.REPEATABLE | Trait.MOVES) for each in traits)
        assert_same(nnspec.run(test), expected, exactly=is_repeatable, has_scalars=True)


@every_case
def test_a_model_is_written_again_with_its_operator_and_its_options(operator, kind):
    content, inputs, expected = built(operator, kind, 1)
    written = render(to_litert(supplied(nnspec.loads(content)[0], inputs, 0)).graph)
    assert_same(litert.results(written, inputs), expected, exactly=True, has_scalars=True)
    source, copy = (litert.schema.ModelT.InitFromPackedBuf(each, 0) for each in (content, written))
    assert [code.builtinCode for code in copy.operatorCodes] == [source.operatorCodes[0].builtinCode]
    [own], [new] = (model.subgraphs[0].operators for model in (source, copy))
    for name, value in vars(own.builtinOptions).items() if own.builtinOptions else ():
        if name not in DERIVED_OPTIONS and not (operator == "RESHAPE" or value is None):
            np.testing.assert_allclose(getattr(new.builtinOptions, name) if value != [] else [], value, 1e-7)


@pytest.mark.parametrize(
    ("operator", "kind"),
    [
        *itertools.product(["RELU", "LEAKY_RELU", "PRELU", "MUL", "QUANTIZE", "CONV_2D"], ["int8", "uint8"]),
        ("BATCH_MATMUL", "int8"),
    ],
)
def test_scales_are_multiplied_in_litert_s_precision(operator, kind):
    """The result of one input lies so near a tie that a float32 product rounds it the other way."""
    random, (low, high) = np.random.default_rng(0), TYPES[kind].range
    values, zero_point = np.arange(low, high + 1).reshape(1, 1, -1, 1), low + 128
    for _ in range(20):
        first, second = np.float32(random.uniform(0.1, 0.9, 2))
        factor, count = 1 if operator in ("RELU", "QUANTIZE") else float(second), random.integers(5, 60)
        x, one = result(kind, first, zero_point, values.shape), tensor([[[[1]]]], kind, second)
        out = result(kind, np.float32(float(first) * factor * count / (count + 1.5)), zero_point, values.shape)
        operands, options = {
            "LEAKY_RELU": ([], {"options": "LeakyRelu", "alpha": second}),
            "CONV_2D": ([one, tensor([0], "int32", first * second)], {"options": "Conv2D", "strideW": 1, "strideH": 1}),
            "BATCH_MATMUL": ([one], {"options": "BatchMatMul"}),
            "MUL": ([one], {"options": "Mul"}),
            "PRELU": ([one], {}),
        }.get(operator, ([], {}))
        content, inputs = litert.model([litert.call(operator, x, *operands, out=out, **options)]), [values.astype(kind)]
        assert_same(nnspec.run(nnspec.loads(content)[0], inputs), litert.results(content, inputs), exactly=True)


@every_case
def test_arms_model_gives_litert_s_values_or_a_note_names_the_operation(operator, kind, tmp_path):
    test, expected = loaded(operator, kind, 0)
    if kind in ("hybrid", "basic") or operator in NOT_IN_TOSA or (operator == "DIV" and "int8" in kind):
        with pytest.raises(UnsupportedError):
            to_tosa(test)
        return
    translated = to_tosa(test)
    results = arm.results(arm.write_folder(translated, tmp_path))
    if any(re.match(f'{operator} ".*" is the first to differ', note) for note in translated.notes):
        assert (operator, kind) == ("RESIZE_BILINEAR", "uint8")
        expected = translated.expected
    as_litert = [
        got.view(wanted.dtype) if got.itemsize == wanted.itemsize else got
        for got, wanted in zip(results, expected, strict=True)
    ]
    assert_same(as_litert, expected, exactly=False)


@pytest.mark.parametrize(
    ("operator", "kind"),
    [each for each in CASES if each[1] not in ("int16", "hybrid", "basic") and each not in NOT_IN_NNAPI],
)
def test_the_spec_is_nnapi_s_and_says_where_it_is_not_litert_s(operator, kind, tmp_path):
    for seed in SEEDS:
        test, expected = loaded(operator, kind, seed)
        try:
            spelt = from_litert(test)
        except UnsupportedError:
            continue
        nnspec.convert(test, "spec", tmp_path)
        [spec] = nnspec.load(tmp_path / "model.mod.py")
        assert nnspec.check(spec, exact=True)
        if not any("differs from LiteRT" in note for note in spelt.notes):
            assert_same(nnspec.run(spec), expected, exactly=False)
        return
    pytest.fail("no seed gives a model that NNAPI can hold")
