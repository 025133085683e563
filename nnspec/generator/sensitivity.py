"""Whether a test would show a fault."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from nnspec.model.arithmetic import Arithmetic
from nnspec.model.dtypes import Array
from nnspec.model.errors import InvalidError, UnsupportedError
from nnspec.model.graph import Operation, Tensor, Value
from nnspec.operators.nnapi import OPERATORS
from nnspec.runtime.interpreter import Interpreter

_ENOUGH_DIFFERENT = 24
_GREATEST_SHARE = 0.55
"""The share of the results that may have one value. A ReLU alone gives half of them one."""
_ERROR = 1 / 16
"""The size of an error that must show at an output, as a share of its tensor's range."""


def spread(results: Sequence[Array]) -> float:
    """How varied results are: 0 if they are all the same, and 1 if they are varied enough."""

    def of(values: Array) -> float:
        counts = np.unique(values, return_counts=True)[1]
        if values.dtype == bool:
            return min(float(counts.min()) * (len(counts) - 1) / max(values.size // 5, 1), 1)
        variety = (len(counts) - 1) / min(math.ceil(values.size / 3), _ENOUGH_DIFFERENT)
        return min(variety, (1 - float(counts.max()) / values.size) / (1 - _GREATEST_SHARE), 1)

    return max((of(values) for values in results if values.size > 1), default=1)


def shows_an_error(
    tensor: Tensor,
    later: Sequence[Operation],
    values: Mapping[Tensor, Value],
    outputs: Collection[Tensor],
    arithmetic: Arithmetic,
) -> bool:
    """Whether an error in one channel of a tensor takes an output past the tolerance, through the later operations.

    The channel is the last, which is where a kernel deals with what is left over from its vectors.
    """
    changed, runtime = {tensor: _with_an_error(values[tensor])}, Interpreter(arithmetic=arithmetic)
    for operation in later:
        if changed.keys().isdisjoint(operation.inputs):
            continue
        inputs = [changed.get(each) or values[each] for each in operation.inputs]
        try:
            with np.errstate(all="ignore"):
                results = OPERATORS[operation.operator].evaluate(operation, inputs, runtime)
        except (InvalidError, UnsupportedError):  # what a device gives then is not defined
            return False
        for out, data in zip(operation.outputs, results, strict=True):
            if out in outputs and _is_clearly_off(data, values[out]):
                return True
            changed[out] = Value(out, data)
    return False


def _with_an_error(value: Value) -> Value:
    data = value.data.copy()
    last = np.atleast_1d(data)[..., -1:]
    if data.dtype == bool:
        last[...] = ~last
        return Value(value.tensor, data)
    low, high = value.dtype.range if value.scale else (float(data.min()), float(data.max()))
    error = (high - low or 1) * _ERROR
    error = error if value.dtype.is_float else max(math.ceil(error), 2)
    last[...] = np.where(last > (low + high) / 2, last - np.float64(error), last + np.float64(error))
    return Value(value.tensor, data)


def _is_clearly_off(found: Array, right: Value) -> bool:
    if found.dtype == bool:
        return not np.array_equal(found, right.data)
    exact = right.data.astype(np.float64)
    allowed = 0.01 * (1 + np.abs(exact)) if right.dtype.is_float else 1
    return not (np.abs(found - exact) <= allowed).all()
