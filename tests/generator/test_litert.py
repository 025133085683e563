"""Tests that are generated for LiteRT, against its reference kernels."""

import os

import pytest

import nnspec
from nnspec.generator.generating import PLATFORMS, without_recipe
from nnspec.operators.nnapi import OPERATORS
from tests.support import command

COUNT = int(os.environ.get("NNSPEC_SEEDS", "6"))


def test_every_operator_gives_its_expected_values_on_litert(tmp_path):
    tests = nnspec.generate(75 * COUNT, for_="litert", seed=1)
    names = PLATFORMS["litert"].operators.keys() - without_recipe("litert")
    wanted = {PLATFORMS["litert"].operators[name].name for name in names}
    assert {test.graph.operations[0].operator for test in tests} == wanted
    assert [outcome.name for outcome in nnspec.test(tests, "litert") if not outcome] == []


def test_written_networks_pass_on_litert_and_repeat_to_the_byte(tmp_path):
    flags = "--for", "litert", "--type", "quant8_signed,quant16", "--operations", 8, "--seed", 2
    for name, count in (("few", 4), ("more", 8 * COUNT)):
        environment = {**os.environ, "PYTHONHASHSEED": str(count)}
        command.nnspec("generate", *flags, "--count", count, "-o", tmp_path / name, env=environment)
    assert command.tree(tmp_path / "few").items() < command.tree(tmp_path / "more").items()
    tests = nnspec.load(tmp_path / "more")
    assert len(tests) == 8 * COUNT and all(nnspec.check(test, exact=True) for test in tests)
    assert [outcome.name for outcome in nnspec.test(tests, "litert") if not outcome] == []


def test_int16_layers_have_each_form():
    def forms(test):
        [operation] = test.graph.operations
        x, weights, bias = operation.inputs[:3]
        assert (x.dtype.bits, weights.dtype.bits) == (16, 8)
        yield "no bias" if bias.omitted else f"{bias.dtype.bits}-bit bias"
        yield "by channel" if weights.quantization.channel_scales else "one scale"
        yield f"rank {len(operation.outputs[0].shape)}"

    tests = nnspec.generate(24, for_="litert", op="FULLY_CONNECTED", type="quant16")
    wanted = {"no bias", "32-bit bias", "64-bit bias", "by channel", "one scale", "rank 2", "rank 3", "rank 4"}
    assert {form for test in tests for form in forms(test)} == wanted


def test_casts_go_between_all_types():
    casts = [test.graph.operations[0] for test in nnspec.generate(280, for_="litert", op="CAST")]
    types = PLATFORMS["litert"].types_of(OPERATORS["CAST"])
    assert len({(cast.inputs[0].dtype, cast.outputs[0].dtype) for cast in casts}) == len(types) ** 2 == 64


def test_what_only_one_platform_has_is_refused_for_the_other():
    with pytest.raises(nnspec.InvalidError, match='"quant16" needs --for litert'):
        nnspec.generate(1, type="quant16")
    with pytest.raises(nnspec.UnsupportedError, match="only for NNAPI"):
        nnspec.generate(1, for_="litert", invalid=True)
    with pytest.raises(nnspec.UnsupportedError, match="no valid test"):
        nnspec.generate(1, for_="litert", op="QUANTIZE", type="int32")


def test_a_quantized_result_has_a_scale_even_if_no_operand_has_one():
    tests = nnspec.generate(8, for_="litert", op="FILL", type="quant8_signed,quant16")
    assert all(test.graph.outputs[0].scale for test in tests) and all(nnspec.test(tests, "litert"))
