"""Arrays are printed by short cuts, which must give what CPython's `repr` does."""

import numpy as np
import pytest

from nnspec.formats.numbers import joined

EDGES = [0.0, -0.0, 1.0, -7.0, 1e-4, 9.9999e-5, 1e-12, 1e-13, 99.999999999999, 100.5, 0.1 + 0.2, 1e16, 1e300, 5e-324]


@pytest.mark.parametrize("digits", range(1, 18))
def test_floats_of_any_length_print_as_in_python(digits):
    chance = np.random.default_rng(digits)
    drawn = chance.uniform(-1, 1, 4000) * 10.0 ** chance.integers(-6, 4, 4000)
    short = chance.uniform(-100, 100, 6000).round(min(digits + 2, 12)).tolist()
    values = [*short, *(float(f"{value:.{digits}g}") for value in drawn), *EDGES, np.inf, -np.inf, np.nan]
    assert joined(np.array(values)).split(", ") == list(map(repr, values))
