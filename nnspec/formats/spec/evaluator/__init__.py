"""Runs a spec: its syntax tree is turned into closures once, and those are called."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from nnspec.formats.spec.evaluator.program import Program
from nnspec.formats.spec.sandbox import meter


@contextmanager
def running(program: Program) -> Iterator[None]:
    """The conditions in which a spec's code, and whatever works on its values afterwards, has to run."""
    with meter.running(program.meter), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        yield
