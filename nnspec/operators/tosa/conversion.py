"""CAST and RESCALE."""

from __future__ import annotations

import numpy as np

from nnspec.kernels import error_bounds
from nnspec.kernels.fixed_point import Multiplier, rescale
from nnspec.kernels.requantize import Requantizer
from nnspec.model.arithmetic import Rounding
from nnspec.model.dtypes import Array, DType, TosaType
from nnspec.model.errors import InvalidError, require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.accumulation import Accumulation, Rescaling, Total
from nnspec.operators.registry import Trait
from nnspec.operators.tosa import rules
from nnspec.operators.tosa.declaration import operator
from nnspec.operators.tosa.profiles import FLOATS, FP, FP8, INT, INT16, INTEGERS, Needs, drafted, type_table


def _cast_needs(*types: str) -> Needs:
    floats = [needs for name, needs in (FLOATS | FP8).items() if name in types]
    return FP.plus(*(extension for needs in floats for extension in needs.extensions)) if floats else INT


_CAST_TARGETS = {
    "BOOL": "INT8 INT16 INT32",
    "INT8": "BOOL INT16 INT32 FP16 BF16 FP32",
    "INT16": "BOOL INT8 INT32 FP16 BF16 FP32",
    "INT32": "BOOL INT8 INT16 FP16 BF16 FP32",
    "FP8E4M3": "FP16 BF16 FP32",
    "FP8E5M2": "FP16 BF16 FP32",
    "FP16": "INT8 INT16 INT32 FP8E4M3 FP8E5M2 FP32",
    "BF16": "INT8 INT16 INT32 FP8E4M3 FP8E5M2 FP32",
    "FP32": "INT8 INT16 INT32 FP8E4M3 FP8E5M2 FP16 BF16",
}
_CAST_TYPES = {
    f"{source} {target}": _cast_needs(source, target)
    for source, targets in _CAST_TARGETS.items()
    for target in targets.split()
} | drafted(["BOOL FP32", "FP32 BOOL", "BOOL INT64", "INT64 BOOL", "INT32 INT64", "INT64 INT32"])
_RESCALE_TYPES = {
    f"{source} {target} {multiplier}": needs
    for source, needs in (INTEGERS | {"INT48": INT16}).items()
    for target in INTEGERS
    for multiplier in ("INT16", "INT32")
}
ROUNDINGS = {"SINGLE_ROUND": Rounding.SINGLE, "DOUBLE_ROUND": Rounding.DOUBLE, "INEXACT_ROUND": Rounding.SINGLE}
_ROUNDING_EXTENSIONS = {"DOUBLE_ROUND": "doubleround", "INEXACT_ROUND": "inexactround"}


def _verify_cast(input: Tensor, input_unsigned: bool) -> None:
    require(input.dtype.is_integer or not input_unsigned, f'input "{input.name}" is {input.dtype}, so not unsigned')


def _cast_error(input: Value, result: Array, dtype: DType) -> Array | None:
    return None if input.dtype.bits < dtype.bits else error_bounds.rounding(result, dtype)


@operator(
    "CAST",
    inputs="input: In[*shape]",
    outputs="output: Out[*shape]",
    attributes="input_unsigned?",
    types=type_table(_CAST_TYPES, columns="In Out"),
    verify=_verify_cast,
    error=_cast_error,
    drafted=lambda input_unsigned: input_unsigned and "its input is unsigned",
    traits=Trait.ELEMENTWISE,
)
def cast(input: Value, input_unsigned: bool, output: Tensor) -> Array:
    """An integer wraps into a narrower one. A float saturates into an integer, with ties to even."""
    stored = stored_integers(input, input_unsigned)
    if output.dtype is TosaType.BOOL or not (input.dtype.is_float or output.dtype.is_float):
        return stored.astype(output.dtype.storage)
    x = stored.astype(np.float64)
    if output.dtype.is_float:
        return x
    rules.predictable(~np.isnan(x), x, f'in "{input.name}" has no integer value')
    return np.asarray(np.rint(x).clip(*output.dtype.range))


def stored_integers(value: Value, unsigned: bool) -> Array:
    """The data, read as unsigned where the operation's flag says so."""
    return value.data.view(f"u{value.data.itemsize}") if unsigned else value.data


def _verify_rescale(
    input: Tensor,
    multiplier: Value,
    shift: Value,
    input_zp: Value,
    output_zp: Value,
    scale32: bool,
    rounding_mode: str,
    per_channel: bool,
    input_unsigned: bool,
    output_unsigned: bool,
    output: Tensor,
) -> None:
    if rounding_mode not in ROUNDINGS:
        raise InvalidError(f"rounding_mode is {rounding_mode}, expected {' or '.join(ROUNDINGS)}")
    require(scale32 or rounding_mode != "DOUBLE_ROUND", "DOUBLE_ROUND needs scale32")
    require(not (scale32 and input.dtype is TosaType.INT48), f'input "{input.name}" is INT48, which rules out scale32')
    if multiplier.dtype.bits != (32 if scale32 else 16):
        found = f'multiplier "{multiplier.name}" is {multiplier.dtype}'
        raise InvalidError(f"{found}, but is INT32 with scale32 and INT16 without")
    require(not (input_unsigned and output_unsigned), "the input and the output cannot both be unsigned")
    if (input_unsigned or output_unsigned) and max(input.dtype.bits, output.dtype.bits) > 16:
        sides = f"{input.dtype} and {output.dtype}"
        raise InvalidError(f"unsigned values need types of 8 or 16 bits on both sides, not {sides}")
    _verify_zero_point("input_zp", input_zp, input_unsigned)
    _verify_zero_point("output_zp", output_zp, output_unsigned)
    require(input.shape or not per_channel, f'per_channel needs channels, but input "{input.name}" has rank 0')
    channels = input.shape[-1] if per_channel else 1
    require(shift.size == channels, f"there are {shift.size} multipliers and shifts, expected {channels}")
    rules.within(multiplier.data, 0, multiplier.dtype.range[1], "a multiplier")
    rules.within(shift.data, 2, 62, "a shift")


def _verify_zero_point(role: str, zero_point: Value, unsigned: bool) -> None:
    if unsigned and zero_point.dtype is TosaType.INT16:
        value = stored_integers(zero_point, unsigned)[0]
        require(value in (0, 32768), f"{role} is {value}, but for unsigned 16-bit values it must be 0 or 32768")
    else:
        rules.check_zero_points(**{role: zero_point})


@operator(
    "RESCALE",
    inputs="input: In[*shape], multiplier: const Mul[NC], shift: const INT8[NC], "
    "input_zp: zero In[1], output_zp: zero Out[1]",
    outputs="output: Out[*shape]",
    attributes="scale32 rounding_mode per_channel input_unsigned output_unsigned",
    types=type_table(_RESCALE_TYPES, columns="In Out Mul"),
    verify=_verify_rescale,
    extension=lambda rounding_mode: _ROUNDING_EXTENSIONS.get(rounding_mode),
    traits=Trait.ELEMENTWISE | Trait.FINISHES,
)
def requantize(
    input: Value,
    multiplier: Value,
    shift: Value,
    input_zp: Value,
    output_zp: Value,
    scale32: bool,
    rounding_mode: str,
    input_unsigned: bool,
    output_unsigned: bool,
    output: Tensor,
) -> Accumulation:
    x = stored_integers(input, input_unsigned)
    if input_zero := int(stored_integers(input_zp, input_unsigned)[0]):
        x = x.astype(np.int32) - input_zero
    scale = Multiplier(rules.wide(multiplier), rules.wide(shift))
    output_zero = int(stored_integers(output_zp, output_unsigned)[0])
    bounds, rounding = stored_range(output.dtype, output_unsigned), ROUNDINGS[rounding_mode]
    rows = x.reshape(-1, shift.size)
    if scale32:
        _check_headroom(x, scale.shift, input)
    elif np.abs(rows, dtype=np.int64).max() * scale.scale.max() >= 2**30:
        scaled = rescale(rows, scale, rounding)
        rules.without_overflow(np.stack([scaled, scaled + output_zero]), TosaType.INT32, output)
    storage, bits = output.dtype.storage, max(input.dtype.bits, 32)
    kernel = Requantizer(scale, 0, output_zero, bounds, storage, rounding, accumulator_bits=bits)
    return Rescaling(lambda finish: finish(rows).reshape(output.shape), kernel, terms=Total(input.name))


def _check_headroom(x: Array, shift: Array, input: Value) -> None:
    """A 32-bit scale takes values of at most `shift` bits, which is what keeps its result within INT32."""
    if min(shift.tolist()) < min(input.dtype.bits + 1, 32):
        limit = (1 << (shift - 1)).reshape(x.shape[-1:] if shift.size > 1 else ())
        problem = f'in "{input.name}", less its zero point, needs more bits than the shift'
        rules.predictable((x >= -limit) & (x < limit), x, problem)


def stored_range(dtype: DType, unsigned: bool) -> tuple[int, int]:
    return (0, (1 << dtype.bits) - 1) if unsigned else dtype.range
