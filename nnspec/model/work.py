"""The work that a run has done, in units of one multiplication and addition inside a BLAS matrix product."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from nnspec.model import limits

ELEMENT = 16
"""The work of reading or writing one element, or of one product that numpy forms outside BLAS."""
NUMPY_CALL = 20_000
"""The work of one call into numpy, however small its arrays are."""
OPERATION = 100_000
"""The work of starting an operation."""

_spent: ContextVar[list[int] | None] = ContextVar("work", default=None)


@contextmanager
def metered() -> Iterator[None]:
    """Count the work of one run, from zero."""
    token = _spent.set([0])
    try:
        yield
    finally:
        _spent.reset(token)


def spend(amount: int) -> None:
    """Charge the run before work is done. Outside a run, each amount is held to the limit by itself."""
    spent = _spent.get() or [0]
    spent[0] += amount
    if spent[0] > limits.current().work:
        raise limits.exceeded("work", "the work up to here")
