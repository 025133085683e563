import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from nnspec.kernels.fixed_point import Multiplier, divide, rescale, shift_right
from nnspec.kernels.requantize import Requantizer
from nnspec.model.arithmetic import Rounding
from nnspec.model.errors import InvalidError

INT32 = st.integers(-(2**31), 2**31 - 1)


def ties_up(x):
    return math.floor(x + Fraction(1, 2))


def ties_away(x):
    return ties_up(x) if x >= 0 else -ties_up(-x)


@pytest.mark.parametrize(
    ("rounding", "expected"),
    [(Rounding.DOUBLE, [1, 2, 0, -1, -1, -1, -2, 1]), (Rounding.SINGLE, [0, 1, 0, 0, -1, -1, -1, 1])],
)
def test_a_quarter(rounding, expected):
    assert rescale(np.array([1, 5, -1, -2, -3, -5, -6, 2]), Multiplier.of(0.25), rounding).tolist() == expected


@given(INT32, st.integers(0, 2**31 - 1), st.integers(31, 62))
def test_rescale_is_its_definition(value, multiplier, shift):
    scale, product = Multiplier(np.array(multiplier), np.array(shift)), value * multiplier
    twice = ties_away(Fraction(ties_up(Fraction(product, 2**31)), 2 ** (shift - 31)))
    assert rescale(np.array([value]), scale, Rounding.DOUBLE) == twice
    assert rescale(np.array([value]), scale, Rounding.SINGLE) == ties_up(Fraction(product, 2**shift))


@given(INT32, st.integers(0, 40), st.integers(1, 1000))
def test_divisions_round_away_from_zero(value, shift, divisor):
    assert shift_right(np.array([value]), shift) == ties_away(Fraction(value, 2**shift))
    assert divide(np.array([value]), divisor) == ties_away(Fraction(value, divisor))


@pytest.mark.parametrize(
    ("scale", "value", "shift"),
    [
        (0.5, 2**30, 31),
        (1 - 2**-40, 2**30, 30),
        (3, 3 << 29, 29),
        (2**-32, 2**30, 62),
        (2**-33, 0, 31),
        (np.inf, 2**31 - 1, 0),
    ],
)
def test_multiplier_of(scale, value, shift):
    assert Multiplier.of(scale) == (value, shift)


@pytest.mark.parametrize("rounding", [Rounding.DOUBLE, Rounding.SINGLE])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16])
def test_requantizing_in_floats_equals_requantizing_in_integers(dtype, rounding):
    random, limits = np.random.default_rng(0), np.iinfo(dtype)
    for trial in range(60):
        channels = random.integers(1, 8)
        exponents = random.uniform(-18, 2, channels if trial % 2 else ())
        multiplier = Multiplier.of(2 ** (np.round(exponents) if trial % 3 == 0 else exponents))  # powers of two tie
        bias = random.integers(-(2**20), 2**20, channels) * (trial % 4 > 0)
        zero_point = int(random.choice([limits.min, random.integers(limits.min, limits.max)]))
        # The accumulators on each side of the places where the result steps, and some far outside the range.
        edges = (random.integers(-300, 300, (5000, 1)) + 0.5) / multiplier.scale + random.integers(-2, 3, (5000, 1))
        sums = np.concatenate([edges.astype(int) - bias, random.integers(-(2**24), 2**24, (100, channels))])
        sums = sums.clip(-(2**24), 2**24)
        expected = np.clip(rescale(sums + bias, multiplier, rounding) + zero_point, limits.min, limits.max)
        kernel = Requantizer(multiplier, bias, zero_point, (limits.min, limits.max), np.dtype(dtype), rounding)
        for sum_type in (np.float32, np.int32, np.int64):
            assert_array_equal(kernel(sums.astype(sum_type)), expected)


@pytest.mark.parametrize("count", [1, 5000])
def test_an_accumulator_beyond_32_bits_is_refused(count):
    kernel = Requantizer(Multiplier.of(0.5), np.array([2**31 - 1]), 0, (0, 255), np.dtype(np.uint8))
    with pytest.raises(InvalidError, match="2147483648 overflows"):
        kernel(np.ones((count, 1), np.float32))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_channels_with_tiny_scales_are_finished_exactly_among_others(dtype):
    random = np.random.default_rng(5)
    multiplier = Multiplier.of(np.array([1e-3, 3e-8, 2e-3, 0.25, 1e-9]))
    sums, bias = (
        random.integers(-(1 << 24), 1 << 24, (5000, 5)),
        random.integers(-(1 << 28), 1 << 28, 5) >> [14, 0, 14, 20, 0],
    )
    sums >>= [7, 0, 7, 15, 0]
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    found = Requantizer(multiplier, bias, low + 100, (low, high), np.dtype(dtype))(sums.astype(np.float32))
    assert np.array_equal(found, np.clip(rescale(sums + bias, multiplier) + low + 100, low, high))


@pytest.mark.parametrize("rounding", [Rounding.DOUBLE, Rounding.SINGLE])
@pytest.mark.parametrize(("dtype", "bounds"), [(np.uint8, (0, 255)), (np.int8, (-128, 127)), (np.uint8, (40, 190))])
def test_one_scale_is_exact_for_every_accumulator(dtype, bounds, rounding):
    random = np.random.default_rng(1)
    for trial in range(30):
        exponent = random.uniform(-11, 1)
        multiplier = Multiplier.of(2.0 ** (round(exponent) if trial % 5 == 0 else exponent))
        zero_point = int(random.integers(0, bounds[1])) if trial % 3 == 0 else bounds[0]
        reach, bias = int(260 / multiplier.scale) + 2048, random.integers(-(2**23), 2**23, 2)
        sums = np.concatenate([np.arange(-reach, reach)[:, np.newaxis] - bias, [[2**24] * 2, [-(2**24)] * 2]])
        kernel = Requantizer(multiplier, bias, zero_point, bounds, np.dtype(dtype), rounding)
        expected = np.clip(rescale(sums + bias, multiplier, rounding) + zero_point, *bounds)
        assert np.array_equal(kernel(sums.astype(np.float32)), expected)
