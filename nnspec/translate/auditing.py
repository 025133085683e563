"""Whether a translation computes what its source does. One that does not is refused."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from nnspec.model.dtypes import Array
from nnspec.model.errors import InvalidError, LimitError, UnsupportedError

if TYPE_CHECKING:
    from nnspec.operators.nnapi.resize import Sampling

Audit: TypeAlias = Callable[[int, Array, Array], list[str]]
"""Takes an output's number, its translated values and the source's, both in NNAPI's type. Gives notes, or refuses."""


@contextmanager
def refused_as(reason: str) -> Iterator[None]:
    """The source is valid, so a rule that is broken here is one that only the translation meets."""
    try:
        yield
    except LimitError:
        raise
    except InvalidError as error:
        raise UnsupportedError(f"{reason}: {error.message}", error.location) from None


def samples_alike(sampling: Sampling, mode: str, unit: int, step: int, offset: int) -> bool:
    """Whether NNAPI's resize reads an axis where RESIZE does, which is at `(i * step + offset) / unit`."""
    places = np.clip((np.arange(sampling.new_size) * step + offset) / unit, 0, sampling.size - 1)
    if mode == "NEAREST":
        return np.array_equal(np.floor(places + 0.5), sampling.nearest())
    lower, upper, weights = sampling.neighbours()
    return np.allclose(lower + (upper - lower) * weights, places, rtol=0, atol=1e-6)
