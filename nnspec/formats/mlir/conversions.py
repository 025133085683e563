"""The conversions of other dialects that torch-mlir leaves in a TOSA module, as TOSA's own operations."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from nnspec.model.dtypes import TosaType, frozen
from nnspec.model.errors import UnsupportedError, require
from nnspec.model.graph import DYNAMIC, Operation, Tensor

Converted: TypeAlias = tuple[Tensor, list[Operation]]
"""The tensor that stands for the result, and the operations that compute it."""

_CASTABLE = (TosaType.BOOL, TosaType.INT8, TosaType.INT16, TosaType.INT32, TosaType.INT64)


def _tensor_cast(x: Tensor, out: Tensor) -> Converted:
    """`tensor.cast` changes only which sizes are declared. Sizes that it adds are checked when they are known."""
    require(x.dtype is out.dtype, f"cannot change the element type from {x.dtype} to {out.dtype}")
    _require_compatible(x, out)
    if not x.is_dynamic or out.tosa.unranked:
        return x, []
    return out, [_operation("IDENTITY", [x], out)]


def _extend_sign(x: Tensor, out: Tensor) -> Converted:
    """`arith.extsi`. The one bit of a boolean is its sign, so true becomes -1."""
    is_bool = x.dtype is TosaType.BOOL
    is_wider = out.dtype.is_integer and (is_bool or (x.dtype.is_integer and x.dtype.bits < out.dtype.bits))
    require(is_wider, f"cannot extend {x.dtype} to {out.dtype}")
    require(not (x.unsigned or out.unsigned), "takes and gives only signless integers")
    _require_compatible(x, out)
    if constant := x.constant:
        values = constant.data.astype(out.dtype.storage)
        return replace(out, shape=x.shape, data=frozen(np.asarray(-values if is_bool else values))), []
    if x.dtype not in _CASTABLE or out.dtype not in _CASTABLE or (is_bool and x.tosa.unranked):
        raise UnsupportedError(f"TOSA cannot cast {x.dtype} to {out.dtype}")
    if not is_bool and x.dtype.bits < 32 < out.dtype.bits:  # only INT32 can be cast to INT64
        half = replace(out, name=f"{out.name}.int32", dtype=TosaType.INT32)
        return out, [_operation("CAST", [x], half), _operation("CAST", [half], out)]
    if not is_bool:
        return out, [_operation("CAST", [x], out)]
    ones = (1,) * len(x.shape)
    choices = [
        Tensor(f"{out.name}.{name}", out.dtype, ones, data=frozen(np.full(ones, value, out.dtype.storage)))
        for name, value in (("true", -1), ("false", 0))
    ]
    return out, [_operation("SELECT", [x, *choices], out)]


def _require_compatible(x: Tensor, out: Tensor) -> None:
    sizes_agree = all(old == new or DYNAMIC in (old, new) for old, new in zip(x.shape, out.shape, strict=False))
    agree = x.tosa.unranked or out.tosa.unranked or (len(x.shape) == len(out.shape) and sizes_agree)
    require(agree, f"cannot change the shape from {list(x.shape)} to {list(out.shape)}")


def _operation(operator: str, inputs: list[Tensor], out: Tensor) -> Operation:
    return Operation(operator, tuple(inputs), (out,), location=out.location, draft=True)


CONVERSIONS: dict[str, Callable[[Tensor, Tensor], Converted]] = {
    "tensor.cast": _tensor_cast,
    "arith.extsi": _extend_sign,
}
