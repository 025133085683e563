"""Elementwise operators and reductions that NNAPI has in another form, or can build from its own."""

from collections.abc import Sequence
from functools import reduce

from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.quantization import Activation
from nnspec.operators.nnapi.types import ACTIVATIONS, CHANNEL_ZERO_POINTS, INT32, PER_CHANNEL, SYMM16
from nnspec.translate import rewriter
from nnspec.translate.litert_to_nnapi.forms import ToNnapiForms, decomposes
from nnspec.translate.litert_to_nnapi.layers import broadcast
from nnspec.translate.litert_to_nnapi.layout import spread_flags
from nnspec.translate.rewriter import BOOL


@decomposes("ADD", "SUB", "MUL", "DIV")
def arithmetic(r: ToNnapiForms, name: str, a: Value, b: Value, activation: Activation, out: Tensor) -> None:
    """NNAPI's plain integers have 32 bits and no activation."""
    if a.dtype.is_float or (a.dtype in ACTIVATIONS and a.scale) or not (activation or a.dtype in SYMM16):
        r.emit(name, a, b, activation, to=out)
        return
    result = r.step(name, *(r.step("CAST", x, dtype=rewriter.INT32) if x.dtype in SYMM16 else x for x in (a, b)), 0)
    if a.dtype in SYMM16:
        result = r.step(
            "CAST", r.step("CAST", result, dtype=out.dtype, quantization=out.quantization), dtype=result.dtype
        )
    for operator, bound in zip(("MAXIMUM", "MINIMUM"), activation.bounds, strict=True):
        result = r.step(operator, result, r.filled(result, bound)) if abs(bound) < 7 else result
    r.emit("CAST", result, to=out)


@decomposes("ADD_N")
def add_n(r: ToNnapiForms, operands: Sequence[Tensor], out: Tensor) -> None:
    r.emit("ADD", reduce(lambda a, b: r.step("ADD", a, b, 0), operands[:-1]), operands[-1], 0, to=out)


@decomposes("SQUARE")
def square(r: ToNnapiForms, x: Value, out: Tensor) -> None:
    r.emit("MUL", x, x, 0, to=out)


@decomposes("CEIL")
def ceil(r: ToNnapiForms, x: Value, out: Tensor) -> None:
    r.emit("NEG", r.step("FLOOR", r.step("NEG", x)), to=out)


@decomposes("ROUND")
def round_(r: ToNnapiForms, x: Value, out: Tensor) -> None:
    """A tie goes up only from an odd number."""
    lower, half = r.step("FLOOR", x), r.filled(x, 0.5)
    fraction, halved = r.step("SUB", x, lower, 0), r.step("MUL", lower, half, 0)
    is_odd = r.step("NOT_EQUAL", r.step("FLOOR", halved), halved, dtype=BOOL)
    is_past, has_reached = (r.step(name, fraction, half, dtype=BOOL) for name in ("GREATER", "GREATER_EQUAL"))
    goes_up = r.step("LOGICAL_OR", is_past, r.step("LOGICAL_AND", has_reached, is_odd))
    r.emit("SELECT", goes_up, r.step("ADD", lower, r.filled(x, 1), 0), lower, to=out)


@decomposes("SIGN")
def sign(r: ToNnapiForms, x: Value, out: Tensor) -> None:
    above, below = (r.step(name, x, r.filled(x, 0), dtype=BOOL) for name in ("GREATER", "LESS"))
    r.emit("SELECT", above, r.filled(x, 1, *out.shape), r.step("SELECT", below, r.filled(x, -1, *out.shape), x), to=out)


@decomposes("RELU_0_TO_1")
def relu_0_to_1(r: ToNnapiForms, x: Value, out: Tensor) -> None:
    r.emit("RELU1", r.step("RELU", x), to=out) if x.dtype.is_float else r.emit("RELU_0_TO_1", x, to=out)


@decomposes("FLOOR_DIV", "FLOOR_MOD")
def flooring(r: ToNnapiForms, name: str, a: Value, b: Value, out: Tensor) -> None:
    """Narrow integers are divided as they are stored."""
    is_wide = a.dtype.is_float or a.dtype in INT32
    dividend, divisor = (r.tensor(x) if is_wide else r.step("CAST", x, dtype=rewriter.INT32) for x in (a, b))
    if name == "FLOOR_DIV" and is_wide:
        r.emit(name, a, b, to=out)
        return
    result = r.step("FLOOR_DIV", dividend, divisor)
    r.emit(
        "CAST", result if name == "FLOOR_DIV" else r.step("SUB", dividend, r.step("MUL", result, divisor, 0), 0), to=out
    )


@decomposes("SELECT", "SELECT_V2")
def select(r: ToNnapiForms, name: str, condition: Value, a: Value, b: Value, out: Tensor) -> None:
    """NNAPI's does not broadcast."""
    chosen = r.tensor(condition)
    if out.size == 1 or (name == "SELECT" and condition.rank == 1):
        chosen = r.reshaped(chosen, chosen.size, *[1] * (len(out.shape) - 1))
    choices = (
        r.reshaped(x, *out.shape) if out.size == 1 else broadcast(r, x, out.shape) for x in map(r.tensor, (a, b))
    )
    r.emit("SELECT", spread_flags(r, chosen, out.shape), *choices, to=out)


@decomposes("QUANTIZE", "DEQUANTIZE", "DENSIFY")
def conversion(r: ToNnapiForms, name: str, x: Value, out: Tensor) -> None:
    if x.dtype in CHANNEL_ZERO_POINTS or out.dtype in CHANNEL_ZERO_POINTS | PER_CHANNEL:
        raise UnsupportedError("a tensor that is computed has a scale or a zero point for each channel")
    r.emit("CAST" if name == "DEQUANTIZE" and x.dtype.is_float else name, x, to=out)


@decomposes("MEAN", "REDUCE_SUM", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")
def reduction(r: ToNnapiForms, name: str, operands: Sequence[Tensor], x: Value, axes: list[int], out: Tensor) -> None:
    """One over no axes is one over a new axis of size 1."""
    if axes and x.rank:
        r.emit(name, *operands, to=out)
    else:
        r.emit(name, r.reshaped(operands[0], 1, *out.shape), [0], False, to=out)


@decomposes("CUMSUM")
def cumsum(
    r: ToNnapiForms, operands: Sequence[Tensor], x: Value, axis: int, exclusive: bool, reverse: bool, out: Tensor
) -> None:
    """Adding the sums so far to themselves, moved by 1, 2, 4 and so on, takes few steps."""
    r.require_constants(operands[1])
    axis %= x.rank

    def moved(values: Tensor, by: int) -> Tensor:
        paddings = [((0, by) if reverse else (by, 0)) if at == axis else (0, 0) for at in range(x.rank)]
        return r.step("SLICE", r.step("PAD", values, paddings), [after for _, after in paddings], x.shape)

    sums = moved(operands[0], 1) if exclusive else operands[0]
    for power in range((x.shape[axis] - 1).bit_length()):
        sums = r.step("ADD", sums, moved(sums, 1 << power), 0)
    r.emit("CAST", sums, to=out)


@decomposes("TOPK_V2")
def topk_v2(r: ToNnapiForms, operands: Sequence[Tensor], outs: Sequence[Tensor]) -> None:
    values, positions = outs
    whole = positions if positions.dtype in INT32 else r.builder.tensor("indices", rewriter.INT32, positions.shape)
    r.emit("TOPK_V2", *operands, to=[values, whole])
    if whole is not positions:
        r.emit("CAST", whole, to=positions)
