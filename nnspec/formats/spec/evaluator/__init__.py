"""Runs a spec: its syntax tree is turned into closures once, and those are called."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from nnspec.formats.spec.evaluator import comprehensions, formulas, functions, statements  # noqa: F401 - they register
from nnspec.formats.spec.evaluator.program import Program
from nnspec.formats.spec.sandbox import meter
from nnspec.formats.spec.syntax.parser import parse

_PYTHON_FRAMES = 5000  # room for the default nesting limit, and well short of the end of the C stack


@contextmanager
def running(program: Program) -> Iterator[None]:
    """The conditions in which a spec's code, and whatever works on its values afterwards, has to run."""
    frames = sys.getrecursionlimit()
    sys.setrecursionlimit(max(frames, _PYTHON_FRAMES))
    try:
        with meter.running(program.meter), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        sys.setrecursionlimit(frames)


def run(program: Program) -> None:
    program.build(parse(program.script))([None, None])
