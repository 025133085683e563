"""Aiming accumulators at the edges between rounded results, where a multiplier with a few bits lost shows."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from nnspec.generator import scales
from nnspec.generator.choices import Chooser
from nnspec.generator.sketch import Sketch
from nnspec.kernels.requantize import Requantizer
from nnspec.model.dtypes import Array
from nnspec.model.errors import require
from nnspec.model.graph import Quantization, Value
from nnspec.operators.accumulation import Rescaling
from nnspec.operators.nnapi.types import PER_CHANNEL
from nnspec.operators.registry import Trait

_EXPONENTS = (None, -24, 1, -1, -21, 0, -18, 3, -2, -27, -23, 2, -4, -14)
"""The binary exponents of the multipliers that small tests aim at. None is the one that suits the operands."""
_EDGE_OFFSETS = (0, -1, 0, -1, 1, -2)
"""How far an aimed accumulator lies from the first that rounds up. Two roundings move that one down."""
_CANDIDATE_PAIRS = 1 << 13


def aim_layer(sketch: Sketch, bias: str, draw: Chooser) -> None:
    """Choose a quantized layer's multipliers and biases so that results fill the range, and some lie on edges."""
    assert sketch.main
    roles, random = list(sketch.operands), draw.random
    weights, has_bias = roles[roles.index(bias) - 1], not sketch.operands[bias].tensor.omitted
    channels = sketch.operands[bias].size if has_bias else sketch.results[0].shape[-1]
    _choose_output(sketch, draw)
    _set_multipliers(sketch, weights, bias, np.ones(channels), draw, provisional=True)
    sums, finishing = _sums(sketch)
    low, high = (bound - finishing.zero_point for bound in finishing.bounds)
    require(high - low >= 16, "the activation leaves the results no room")

    def fitting_multiplier() -> float:
        if not has_bias:
            return (high - low) / 4 / max(math.sqrt(np.mean(np.square(sums, dtype=np.float64))), 0.25)
        return (high - low) / 4 / max(float(np.std(sums - sums.mean(axis=0) * (len(sums) > 1))), 0.25)

    exponent = None if draw.demand.long_axis or not has_bias else draw.choice("multiplier's exponent", _EXPONENTS)
    multiplier = fitting_multiplier() if exponent is None else 2.0**exponent * random.uniform(1, 2)
    for _ in range(4):
        if fitting_multiplier() < multiplier / 1.5:
            own = [role for role in (sketch.main, weights) if role not in sketch.existing]
            _narrow(sketch, own, (fitting_multiplier() / multiplier) ** (1 / len(own)), random)
            sums, _ = _sums(sketch)
    if exponent is not None:
        draw.aims.append(f"a multiplier near 2^{exponent}" + (", with huge biases" if exponent < -17 else ""))
    spread = 3 if multiplier < fitting_multiplier() / 64 else 0.5
    _set_multipliers(
        sketch, weights, bias, multiplier * 2 ** random.uniform(-2 * spread, spread, channels) / 2**0.5, draw
    )
    if has_bias:
        _, finishing = _sums(sketch)
        sketch.fill(bias, _aimed_biases(sums, finishing, low, high, random))
        draw.aims.append("an accumulator of each channel at the edge between two results")


def _choose_output(sketch: Sketch, draw: Chooser) -> None:
    out, (low, high) = sketch.results[0], sketch.results[0].dtype.range
    zero_point = scales.zero_point(out, draw)
    # An activation's bound lies inside the type's range, or its clamp could not be told from saturation.
    reach, room = scales.activation_reach(sketch), max(high - zero_point, (zero_point - low) * (high == zero_point))
    if not reach:  # later activations of a network need real values of about their own size
        reach = 2 ** draw.random.uniform(0, 3.5) if draw.demand.in_network else 2 ** draw.random.uniform(-2, 9)
    scale = reach / room / draw.random.uniform(0.6, 0.9)
    sketch.quantize_result(0, Quantization(scales.styled(scale, draw, divides=True), zero_point))


def _set_multipliers(
    sketch: Sketch, weights: str, bias: str, multipliers: Array, draw: Chooser, provisional: bool = False
) -> None:
    """Give the weights the scales that make these multipliers. With one scale, their geometric mean counts."""
    assert sketch.main
    tensor = sketch.operands[weights].tensor
    wanted = multipliers * sketch.results[0].scale / sketch.operands[sketch.main].scale
    if tensor.dtype in PER_CHANNEL:
        axes = [axis for axis in (0, len(tensor.shape) - 1) if tensor.shape[axis] == len(wanted)]
        axis = draw.choice("channel axis", axes if len(wanted) == 1 else axes[:1])
        own = tuple(wanted.tolist() if provisional else (scales.styled(scale, draw) for scale in wanted.tolist()))
        quantization = Quantization(channel_scales=own, channel_axis=axis)
    else:
        quantization = replace(tensor.quantization, scale=scales.styled(2 ** float(np.log2(wanted).mean()), draw))
    sketch.fill(weights, None, quantization)
    if not sketch.operands[bias].tensor.omitted:
        derived = sketch.declaration.quantizations(sketch.operation).get(sketch.operands[bias].tensor, ())
        sketch.fill(bias, np.zeros(len(wanted), int), Quantization(*derived))


def _sums(sketch: Sketch) -> tuple[Array, Requantizer]:
    """The sums without their biases as `[position, channel]`, and what finishes them."""
    rescaling = sketch.declaration.apply(sketch.operation, sketch.inputs, sketch.runtime)
    sums = np.moveaxis(rescaling.compute(lambda sums: sums.astype(np.int64)), rescaling.channel_axis, -1)
    return sums.reshape(-1, sums.shape[-1]), rescaling.requantizer


def _narrow(sketch: Sketch, roles: list[str], factor: float, random: np.random.Generator) -> None:
    """Move values toward their zero points. Rounding at random keeps a few of them off it."""
    for role in roles:
        value = sketch.operands[role]
        centred = value.data.astype(np.int64) - value.zero_point
        sketch.fill(role, np.floor(centred * factor + random.random(value.shape)) + value.zero_point)


def _aimed_biases(sums: Array, finishing: Requantizer, low: int, high: int, random: np.random.Generator) -> Array:
    """Biases that spread the channels over the results from `low` to `high`, and put one sum of each on an edge."""
    channels = np.arange(sums.shape[1])
    scale = np.broadcast_to(finishing.scale, channels.shape)
    # Half of a sum's products may be added before any of the other sign, and the accumulator must still not overflow.
    most = 2.0 ** (finishing.accumulator_bits - 1) - 4 * np.abs(sums).max() - (1 << 22) - 2 / scale
    least_result, greatest_result = np.maximum(low, -most * scale), np.minimum(high, most * scale)
    require((least_result < greatest_result).all(), "no bias reaches the results' range")
    slack = np.maximum((greatest_result - least_result) / 2 - 2 * sums.std(axis=0) * scale, 0)
    centres = (least_result + greatest_result) / 2 + slack * random.uniform(-1, 1, len(channels))
    if low == 0 and len(sums) >= 4:  # as in a real layer with a ReLU, some channels lie mostly below 0
        centres[::3] = -0.3 * (sums.std(axis=0) * scale)[::3]
    biases = np.rint(centres / scale - sums.mean(axis=0)).astype(np.int64)

    targets = random.uniform(least_result, greatest_result)
    aimed = sums[np.abs((sums + biases) * scale - targets).argmin(axis=0), channels]
    below = np.floor((aimed + biases) * scale)
    near = np.rint((below + 0.5) / scale).astype(np.int64) + np.arange(-3, 4)[:, np.newaxis]
    edges = near[(finishing.rounded(near) > below).argmax(axis=0), channels]
    return np.asarray(edges + np.resize(random.permutation(_EDGE_OFFSETS), len(channels)) - aimed)


def aim_pairs(sketch: Sketch, draw: Chooser) -> None:
    """In an elementwise operation that rescales, put the pairs that come nearest to a tie in every other place."""
    roles = [role for role, slot in sketch.slots.items() if not slot.is_setting]
    shapes = {sketch.operands[role].shape for role in roles}
    if Trait.ELEMENTWISE not in sketch.declaration.traits or len(roles) < 2 or len(shapes) > 1:
        return
    operands = dict(sketch.operands)
    for role in roles:
        tensor = operands[role].tensor
        operands[role] = Value(
            tensor, draw.random.integers(*tensor.dtype.range, _CANDIDATE_PAIRS, tensor.dtype.storage, endpoint=True)
        )
    rescaling = sketch.declaration.apply(sketch.operation, list(operands.values()), sketch.runtime)
    if not isinstance(rescaling, Rescaling):
        return
    finishing = rescaling.requantizer
    exact = rescaling.compute(lambda sums: sums.astype(np.int64)) * finishing.scale + finishing.zero_point
    is_clamped = (exact < finishing.bounds[0]) | (exact > finishing.bounds[1])
    nearest = np.argsort(np.abs(exact % 1 - 0.5) + is_clamped, kind="stable")
    for role in roles:
        data = sketch.operands[role].data.copy()
        data.flat[::2] = operands[role].data[nearest[: (data.size + 1) // 2]]
        sketch.fill(role, data)
    draw.aims.append("results on ties and beside them")
