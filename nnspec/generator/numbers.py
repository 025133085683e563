"""Giving a sketch its values, scales and zero points."""

from __future__ import annotations

import math

import numpy as np

from nnspec.conversion.calibration import fitted, real_results
from nnspec.generator import rescaling, scales, values
from nnspec.generator.choices import Chooser
from nnspec.generator.sketch import Sketch
from nnspec.model.dtypes import Array
from nnspec.model.errors import require
from nnspec.model.graph import Quantization
from nnspec.operators.nnapi.quantization import OVERFLOW, dequantize
from nnspec.operators.nnapi.types import BOOL, PER_CHANNEL, SCALED, UINT8
from nnspec.operators.registry import Span, Trait

_INT32_REACHES = (100, 40_000, 3, 1 << 30)


def filled(sketch: Sketch, draw: Chooser, ill_conditioned: int) -> Sketch:
    """`ill_conditioned` counts the attempts whose float results were too sensitive to rounding."""
    sketch, declaration = sketch.copy(), sketch.declaration
    terms, spans = declaration.terms(sketch.operation, sketch.inputs), declaration.domains(sketch.operation)
    open_roles = [role for role, value in sketch.operands.items() if not value.is_known]
    magnitude = _magnitude(sketch, draw) if open_roles else 0
    for position, (role, value) in enumerate(sketch.operands.items()):
        if role not in open_roles:
            continue
        is_weights = role != sketch.main and value.rank > 1 and declaration.count_terms is not None
        shares = _shares(sketch, role, draw, terms, is_weights)
        size = terms**-0.5 if is_weights else magnitude / 2 ** (ill_conditioned * value.dtype.is_float)
        if value.dtype.is_float:
            sketch.fill(role, values.reals(shares, *spans.get(position, (-2 * size, 2 * size))[:2]))
        elif value.dtype in SCALED | PER_CHANNEL:
            _quantized(sketch, role, draw, shares, size, spans.get(position))
        else:
            reach = draw.choice("reach", _INT32_REACHES) if value.dtype.is_integer else 1
            low, high = np.clip(spans.get(position, (-reach, reach))[:2], *value.dtype.range).tolist()
            sketch.fill(role, values.integers(shares, low, high))
    if open_roles == list(sketch.operands) == [sketch.main] and sketch.results[0].dtype in BOOL:
        data = sketch.inputs[0].data  # a cast to booleans tells only zeros from other values
        sketch.fill(open_roles[0], data if data.dtype == bool else data * (draw.random.random(data.shape) < 0.6))
    if not (spans or draw.demand.in_network):
        _add_infinities(sketch, draw)
    _derive(sketch, draw)
    if bias := next((role for role, slot in sketch.slots.items() if slot.is_bias), None):
        if not sketch.operands[bias].dtype.is_float:
            rescaling.aim_layer(sketch, bias, draw)
    elif free := [number for number, out in enumerate(sketch.results) if out.dtype in SCALED and not out.scale]:
        _fit_results(sketch, free, draw)
        if not sketch.existing:
            rescaling.aim_pairs(sketch, draw)
    return sketch


def _magnitude(sketch: Sketch, draw: Chooser) -> float:
    """How large the real values typically are. A clamp shows best on values that lie on both sides of it."""
    given = draw.demand.operands
    if given and (given[0].dtype.is_float or given[0].scale):
        return math.sqrt(np.mean(np.square(dequantize(given[0]), dtype=np.float64))) or 1
    if reach := scales.activation_reach(sketch):
        return 0.7 * reach
    if draw.demand.in_network:
        return draw.choice("magnitude", (1, 3))
    is_float = all(out.dtype.is_float for out in sketch.results) and any(x.dtype.is_float for x in sketch.inputs)
    return draw.choice("magnitude", (1, 4, 0.25) if is_float else (1, 4, 0.25, 30))


def _add_infinities(sketch: Sketch, draw: Chooser) -> None:
    """Some operations that round nothing, or only once, get an infinity of each sign."""
    traits, main = sketch.declaration.traits, sketch.operands.get(sketch.main or "")
    if not (main and main.dtype.is_float and main.size >= 4 and traits & (Trait.MOVES | Trait.ELEMENTWISE)):
        return
    is_defined = Trait.STEPWISE not in traits and not any(out.dtype.is_integer for out in sketch.results)
    is_defined &= OVERFLOW not in sketch.declaration.quirks  # the references clamp an infinity, and devices need not
    if sketch.main and is_defined and draw.choice("infinities", (False, True, False, False)):
        data = main.data.copy()
        data.flat[draw.random.choice(data.size, 2, replace=False)] = np.inf, -np.inf
        sketch.fill(sketch.main, data)
        draw.aims.append("infinities")


def _shares(sketch: Sketch, role: str, draw: Chooser, terms: int, is_weights: bool) -> Array:
    value, traits = sketch.operands[role], sketch.declaration.traits
    if Trait.RANKS in traits:
        steps = 1000 if value.dtype.is_float else 256 if value.dtype.bits == 8 else 2 * draw.choice("reach", (40_000,))
        return values.without_ties(draw.random, value.shape, sketch.settings.get("axis", -1), steps)
    names = list(values.PATTERNS)
    is_table = Trait.ELEMENTWISE in traits and len(sketch.operands) == 1 and value.size >= 256
    if is_table or Trait.MOVES in traits or (value.dtype.is_float and Trait.ELEMENTWISE not in traits):
        names = names[:1]
    elif Trait.ELEMENTWISE in traits:
        names = [*names[:2], names[-1]]
    elif is_weights or sketch.slots[role].is_bias or any(slot.is_bias for slot in sketch.slots.values()):
        names = names[:2]
    name = draw.choice("weights" if is_weights else "values", names)
    if role == sketch.main and not value.dtype.is_float and value.dtype.bits == 8 and is_table:
        draw.aims.append("every 8-bit input")
    elif name != names[0] and not sketch.slots[role].is_bias:
        draw.aims.append(f"{name} in {value.name}")
    return values.PATTERNS[name](draw.random, value.shape, terms)


def _quantized(sketch: Sketch, role: str, draw: Chooser, shares: Array, size: float, span: Span | None) -> None:
    tensor, (low, high) = sketch.operands[role].tensor, sketch.operands[role].dtype.range
    main = (draw.demand.operands or [sketch.operands[sketch.main or role]])[0].tensor
    is_like_main = tensor is not main and tensor.dtype is main.dtype and sketch.declaration.count_terms is None
    if is_like_main and draw.choice("inputs share a scale", (False, True)):
        sketch.fill(role, values.integers(shares, low, high), main.quantization)
        return
    is_symmetric = tensor is not main and tensor.dtype not in UINT8 and draw.demand.fixed.get("symmetric weights")
    zero_point, low = (0, -high) if is_symmetric else (scales.zero_point(tensor, draw), low)
    if span and span.low > 0:
        require(zero_point < high, "no value is positive")
        low = zero_point + 1
    stored = values.integers(shares, low, high)
    typical = max(math.sqrt(np.mean(np.square(stored - zero_point, dtype=np.float64))), 1)
    sketch.fill(role, stored, Quantization(scales.styled(size / typical, draw), zero_point))


def _derive(sketch: Sketch, draw: Chooser) -> None:
    """Give the operands that are not free to choose their quantization the one that they must have."""
    derived = sketch.declaration.quantizations(sketch.operation)
    if not sketch.main and (out := sketch.results[0]).dtype in SCALED:  # no operand suggests a scale
        sketch.quantize_result(0, Quantization(scales.styled(0.05, draw), scales.zero_point(out, draw)))
    main = sketch.operands[sketch.main].tensor if sketch.main else sketch.results[0]

    def as_written(scale: float, zero_point: int) -> Quantization:
        is_main = (main.scale, main.zero_point) == (scale, zero_point)
        return main.quantization if is_main else Quantization(scale, zero_point)

    for role, value in sketch.operands.items():
        if value.tensor in derived and role not in sketch.existing:
            sketch.fill(role, None, as_written(*derived[value.tensor]))
        elif sketch.slots[role].is_setting and value.dtype in SCALED:
            sketch.fill(role, None, main.quantization)
    for number, out in enumerate(sketch.results):
        if out in derived and not draw.choice("own scale", (True, False, True)):
            sketch.quantize_result(number, as_written(*derived[out]))


def _fit_results(sketch: Sketch, numbers: list[int], draw: Chooser) -> None:
    if wanted := draw.demand.fixed.get("quantization"):
        sketch.quantize_result(0, wanted)
        return
    if sketch.main and draw.demand.fixed.get("inputs share a scale"):
        for number in numbers:
            sketch.quantize_result(number, sketch.operands[sketch.main].tensor.quantization)
        return
    reals = real_results(sketch.declaration, sketch.operation, sketch.inputs)
    for number in numbers:
        out, real = sketch.results[number], reals[number]
        main, finest = sketch.operands[sketch.main].tensor if sketch.main else out, fitted(out.dtype, real)
        margin = draw.choice("margin", (1, 1.5, 0.6, None) if main.dtype is out.dtype else (1, 1.5, 0.6))
        if margin is None:
            sketch.quantize_result(number, main.quantization)
            continue
        zero_point, (low, high) = scales.zero_point(out, draw, finest.zero_point), out.dtype.range
        sides = (real.max() / (high - zero_point or math.inf), real.min() / (low - zero_point or -math.inf))
        require(max(sides) > 0 and np.isfinite(sides).all(), "the zero point leaves no room for the results")
        sketch.quantize_result(number, Quantization(scales.styled(margin * max(sides), draw, True), zero_point))
