"""The limits on what one input may cost."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from nnspec.model.errors import LimitError, Location


@dataclass(frozen=True)
class Limits:
    file_size: int = 1 << 28
    """Bytes in one file."""
    nesting: int = 100
    """Brackets, blocks, calls or subgraphs inside one another."""
    steps: int = 20_000_000
    """Evaluation steps of one spec."""
    value_size: int = 1 << 25
    """Items in one list, string or array of a spec."""
    integer_bits: int = 1 << 14
    """Bits in one integer of a spec."""
    tests: int = 20_000
    """Tests from one spec."""
    tensor_elements: int = 1 << 26
    """Elements in one tensor."""
    loop_iterations: int = 10_000
    """Iterations of one WHILE or WHILE_LOOP, counting those of the loops inside it; steps of a sequence."""
    work: int = 200_000_000_000
    """Products in one run. Other work is counted as the products that take as long."""
    memory: int = 1 << 31
    """Bytes in the tensors that one run holds at a time."""
    operations: int = 500_000
    """Operations in a graph that a translation makes."""
    output_size: int = 1 << 31
    """Bytes written for one source."""


_current = ContextVar("limits", default=Limits())  # noqa: B039 - frozen
current: Callable[[], Limits] = _current.get


@contextmanager
def applied(limits: Limits) -> Iterator[None]:
    """Put these limits in force for a block of code."""
    token = _current.set(limits)
    try:
        yield
    finally:
        _current.reset(token)


def exceeded(name: str, what: str, location: Location | None = None) -> LimitError:
    option = name.replace("_", "-")
    limit = getattr(current(), name)
    return LimitError(f"{what} is past the {option} limit of {limit:,}; raise it with --limit {option}=N", location)


def check(name: str, amount: int, what: str, location: Location | None = None) -> None:
    """Refuse an amount that is past the named limit. Call this before taking the memory or time."""
    if amount > getattr(current(), name):
        raise exceeded(name, what, location)
