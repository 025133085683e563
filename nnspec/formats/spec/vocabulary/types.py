"""An operand's type, in each of the ways that a spec can write it."""

# ruff: noqa: N802, N803 - the names that specs use are AOSP's

from __future__ import annotations

import math
import operator
import re
from typing import Any

import numpy as np

from nnspec.formats.spec.sandbox import meter
from nnspec.formats.spec.sandbox.values import Exposed, listed
from nnspec.model import limits
from nnspec.model.dtypes import Array, NnapiType, Shape
from nnspec.model.errors import InvalidError, require, suggestion
from nnspec.model.graph import Quantization

_SHAPE_TEXT = re.compile(r"\s*\{([^}]*)\}\s*(?:,([^,]+)(?:,([^,]+))?)?")
_TYPES = dict(NnapiType.__members__)
_NO_QUANTIZATION = Quantization()


class SymmPerChannelQuantParams(Exposed):
    """Hidden parameters take part in converting values, but are not part of the operand."""

    readable = ("channelDim", "scales", "hide")

    def __init__(self, channelDim: Any, scales: Any, hide: Any = False) -> None:
        self.channelDim = operator.index(channelDim)
        self.scales = [as_written(scale) for scale in listed(scales)]
        self.hide = bool(hide)

    def broadcast_scales(self, rank: int) -> Array:
        require(-rank <= self.channelDim < rank, f"channelDim {self.channelDim} is not an axis of rank {rank}")
        shape = [1] * rank
        shape[self.channelDim] = -1
        return np.array(self.scales, np.float64).reshape(shape)


def as_written(number: Any) -> float:
    """AOSP prints an int, a float and numpy's float each in its own way, so they are kept apart."""
    require(isinstance(number, (int, float, np.number)), f"expected a number, found a {type(number).__name__}")
    as_float = float(number)
    return number if type(number) in (int, np.float64) else as_float


class OperandType(Exposed):
    """An operand's type. It is immutable, whatever a spec does to the lists that it reads from it."""

    readable = ("type", "dimensions", "scale", "zeroPoint", "extraParams")

    def __init__(self, name: Any, dimensions: Any, scale: Any = 0, zeroPoint: Any = 0, extraParams: Any = None) -> None:
        if type(name) is not str or name not in _TYPES:
            found = name[:60] if type(name) is str else f"a {type(name).__name__}"
            raise InvalidError(f'"{found}" is not an operand type{suggestion(found, _TYPES)}')
        if extraParams is not None and type(extraParams) is not SymmPerChannelQuantParams:
            raise InvalidError("extraParams must be a SymmPerChannelQuantParams")
        self.type = name
        self.dtype = _TYPES[name]
        self.shape = _shape(dimensions)
        self.size = math.prod(self.shape)
        self.scale = float(scale)
        self.zeroPoint = int(zeroPoint)
        self.extraParams: SymmPerChannelQuantParams | None = extraParams
        if self.size > meter.current().limits.tensor_elements:
            raise limits.exceeded("tensor_elements", f"shape {list(self.shape)}")
        if not -(1 << 31) <= self.zeroPoint < 1 << 31 or (type(zeroPoint) is float and zeroPoint != self.zeroPoint):
            raise InvalidError("a zero point must be an integer of 32 bits")
        self.quantization = self._quantization()

    @classmethod
    def from_text(cls, name: str, text: Any, extraParams: Any) -> OperandType:
        """The type from its older notation, such as `"{1, 8, 8, 3}, 0.5f, 128"`."""
        match = _SHAPE_TEXT.fullmatch(text or "{}") if type(text) is str or text is None else None
        try:
            if not match:
                raise ValueError
            meter.reserve(len(match[0]))
            dimensions = [int(size) for size in match[1].split(",")] if match[1].strip() else []
            scale, zero_point = float((match[2] or "0").strip().removesuffix("f")), int(match[3] or 0)
        except ValueError:
            found = repr(text[:60]) if type(text) is str else f"a {type(text).__name__}"
            raise InvalidError(f'expected a shape such as "{{1, 3}}" or "{{1, 3}}, 0.5, 128", found {found}') from None
        return cls(name, dimensions, scale, zero_point, extraParams)

    @property
    def dimensions(self) -> list[int]:
        return list(self.shape)

    def _quantization(self) -> Quantization:
        if (channels := self.extraParams) and not channels.hide:
            scales = tuple(as_written(scale) for scale in listed(channels.scales))
            return Quantization(self.scale, self.zeroPoint, scales, channels.channelDim)
        return Quantization(self.scale, self.zeroPoint) if self.scale or self.zeroPoint else _NO_QUANTIZATION

    def reshaped(self, shape: list[int]) -> OperandType:
        """The type with another shape. It loses its per-channel parameters, as in AOSP."""
        return OperandType(self.type, shape, self.scale, self.zeroPoint)

    def GetNumberOfElements(self) -> int:
        return self.size

    def IsFloat(self) -> bool:
        return self.dtype.is_float

    def IsScalar(self) -> bool:
        return not self.type.startswith("TENSOR_")

    def GetSignatureTuple(self) -> tuple[str, list[int], float, int]:
        return self.type, self.dimensions, self.scale, self.zeroPoint


def _shape(dimensions: Any) -> Shape:
    if not isinstance(dimensions, (list, tuple)) or len(dimensions) > 32:
        raise InvalidError("dimensions must be a list or tuple of at most 32 sizes")
    for size in dimensions:
        if not (type(size) is int or isinstance(size, np.integer)) or not 0 <= size < 1 << 32:
            raise InvalidError("each dimension must be an unsigned integer of 32 bits")
    return tuple(map(int, dimensions))
