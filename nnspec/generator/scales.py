"""The kinds of scale and zero point that are worth a test."""

from __future__ import annotations

import math

from nnspec.conversion.calibration import short
from nnspec.generator.choices import Chooser
from nnspec.generator.sketch import Sketch
from nnspec.model.errors import require
from nnspec.model.graph import Tensor
from nnspec.operators.nnapi.quantization import Activation
from nnspec.operators.nnapi.types import QUANT8

_POWERS, _BELOW_POWERS = "multipliers that are powers of two", "multipliers just below powers of two"
_STYLES = ("", "", _POWERS, _BELOW_POWERS)


def styled(scale: float, draw: Chooser, divides: bool = False) -> float:
    """A scale near this one, in the test's style. A result's scale `divides` the others to make a multiplier."""
    require(0 < scale < math.inf, "the values suggest no scale")
    style = draw.choice("scales", _STYLES)
    if not style:
        return short(scale * draw.random.uniform(0.9, 1.1))
    if divides and style not in draw.aims:
        draw.aims.append(style)
    power = 2.0 ** round(math.log2(scale))
    return power * (1 + 2.0**-23) if divides and style == _BELOW_POWERS else power


def zero_point(tensor: Tensor, draw: Chooser, ordinary: int | None = None) -> int:
    if tensor.dtype not in QUANT8:
        return 0
    low, high = tensor.dtype.range
    if ordinary is None:
        ordinary = int(draw.random.integers(low + 16, high - 15))
    if draw.demand.fixed.get("zero points") == "ordinary":
        return ordinary
    chosen = draw.choice(f"zero point of {tensor.name}", (ordinary, low, high, low + 128))
    if chosen in (low, high):
        draw.aims.append(f"a zero point of {chosen} in {tensor.name}")
    return chosen


def activation_reach(sketch: Sketch) -> float:
    """The greatest real value at which the fused activation clamps, or 0."""
    activations = (setting for setting in sketch.settings.values() if isinstance(setting, Activation))
    bounds = (abs(bound) for each in activations if each <= Activation.RELU6 for bound in each.bounds)
    return max(filter(math.isfinite, bounds), default=0)
