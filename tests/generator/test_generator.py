"""Generated tests: repeatable, valid on Arm's model, and sensitive."""

import os

import numpy as np
import pytest

import nnspec
from nnspec.generator.generating import without_recipe
from nnspec.judge.agreement import Judge
from nnspec.judge.translation import to_tosa
from nnspec.kernels.fixed_point import Multiplier
from nnspec.operators import nnapi
from nnspec.translate.nnapi_to_tosa import LOWERINGS
from tests.support import arm, command

COUNT = int(os.environ.get("NNSPEC_SEEDS", "6"))
OPERATORS = sorted(nnapi.STANDARD.keys() - without_recipe())


def test_a_seed_gives_the_same_bytes_and_a_larger_count_only_adds(tmp_path):
    for name, count, seed in (("few", 20, 7), ("more", 45, 7), ("other", 20, 8)):
        environment = {**os.environ, "PYTHONHASHSEED": str(count)}
        command.nnspec("generate", "--count", count, "--seed", seed, "-o", tmp_path / name, env=environment)
    few, more, other = (command.tree(tmp_path / name) for name in ("few", "more", "other"))
    assert len(more) == len(nnspec.load(tmp_path / "more")) == 45 and few.items() < more.items()
    assert not set(few.values()) & set(other.values())
    assert all(b"aims at" in text for text in more.values())
    assert all(nnspec.check(test, exact=True) for test in nnspec.load(tmp_path / "more"))


@pytest.mark.parametrize("name", [name for name in OPERATORS if name in LOWERINGS])
def test_generated_tests_pass_on_arms_model(name, tmp_path):
    for number, test in enumerate(nnspec.generate(COUNT, op=name, seed=1)):
        translated = to_tosa(test)
        results = arm.results(arm.write_folder(translated, tmp_path / str(number)))
        for found, tensor, wanted in zip(results, test.graph.outputs, test.expected_arrays, strict=True):
            judge = Judge(test, exact_integers=not any("differs" in note for note in translated.notes))
            assert judge.acceptable(tensor, found.view(wanted.dtype).reshape(wanted.shape), wanted).all(), test.name


def test_a_power_that_is_computed_through_logarithms_passes():
    def device(test):
        given = dict(zip(test.graph.inputs, test.input_arrays, strict=True))
        a, b = (given[x] if x.data is None else x.fit(x.data) for x in test.graph.operations[0].inputs)
        return [np.exp(b * np.log(a))]

    assert all(nnspec.test(nnspec.generate(150, op="POW", type="float32"), device))


def test_invalid_tests_are_each_rejected_and_say_for_what():
    tests = nnspec.generate(150, invalid=True)
    assert {nnspec.check(test).status for test in tests} == {"rejected"}
    assert all(test.expect_failure and test.notes for test in tests)


@pytest.mark.parametrize("bits", [16, 24])
def test_a_multiplier_that_has_lost_bits_shows(bits, monkeypatch, tmp_path):
    tests = nnspec.generate(40, op="FULLY_CONNECTED", type="quant8_signed")
    nnspec.convert(tests, "spec", tmp_path)
    exact, mask = Multiplier.of, -1 << (31 - bits)
    monkeypatch.setattr(Multiplier, "of", lambda scale: exact(scale)._replace(value=exact(scale).value & mask))
    assert not all(nnspec.check(test, exact=True) for test in nnspec.load(tmp_path))


def test_an_8_bit_function_meets_every_input():
    [test] = nnspec.generate(1, op="TANH", type="quant8")
    assert len(np.unique(test.inputs[0])) == 256


def test_what_cannot_be_generated_is_named():
    with pytest.raises(nnspec.UnsupportedError, match="WHILE"):
        nnspec.generate(1, op="WHILE")
    with pytest.raises(nnspec.InvalidError, match='did you mean "CONV_2D"'):
        nnspec.generate(1, op="CONV2D")
