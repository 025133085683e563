"""The choices on which implementations of the same quantized operation differ."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, StrEnum


class Kernels(StrEnum):
    """Whose formulas NNAPI's operations follow. TOSA's follow their specification."""

    NNAPI = "nnapi"
    """The formulas of Android's CPU executor."""
    LITERT = "litert"
    """The formulas of LiteRT's reference kernels."""


class Rounding(Enum):
    """How an accumulator times a scale becomes an integer."""

    DOUBLE = "double"
    """In fixed point: to 31 fractional bits with ties upward, then to an integer with ties away from zero."""
    SINGLE = "single"
    """In fixed point: once, with ties upward."""
    AWAY = "away"
    """In float64, with ties away from zero."""
    EVEN = "even"
    """In float64, with ties to even."""
    EVEN_FLOAT32 = "even in float32"

    @property
    def is_fixed_point(self) -> bool:
        return self in (Rounding.DOUBLE, Rounding.SINGLE)


class Precision(Enum):
    """The float types in which `first * second / divisor` is formed from three float32 scales."""

    FLOAT32 = "float32"
    MIXED = "mixed"
    """The product in float32, and the quotient in float64."""
    FLOAT64 = "float64"


class Averaging(Enum):
    """How the sum of a window's cells becomes their average."""

    STORED = "stored"
    """The sum of the stored values is divided, with ties away from zero."""
    CENTRED = "centred"
    """The sum of the values less their zero point is divided, with ties away from zero."""
    RECIPROCAL = "reciprocal"
    """The sum without the zero point is multiplied by a fixed-point reciprocal."""


@dataclass(frozen=True)
class Arithmetic:
    """The formulas and rounding conventions of a run. Where a choice is None, each operation makes its own."""

    kernels: Kernels = Kernels.NNAPI
    rounding: Rounding | None = None
    precision: Precision | None = None
    averaging: Averaging | None = None

    @property
    def is_litert(self) -> bool:
        return self.kernels is Kernels.LITERT


NNAPI, LITERT = Arithmetic(Kernels.NNAPI), Arithmetic(Kernels.LITERT)
