"""Operators that move values, and say how in other ways than NNAPI's do."""

from collections.abc import Sequence

from nnspec.formats.tflite.call import Call, Operand, converts
from nnspec.model.errors import require
from nnspec.model.graph import DYNAMIC
from nnspec.operators.nnapi.shapes import normalized_axis
from nnspec.operators.nnapi.types import INT32


@converts("RESHAPE")
def _reshape(call: Call) -> None:
    """Old converters put the shape in the options, where [0] stands for a scalar."""
    given = call.given(1)
    if given and given.dtype in INT32 and len(given.shape) == 1 and given not in call.scalars:
        call.emit("RESHAPE", call[0], given if given.size else [1])
    else:
        shape = call.option("shape", ())
        call.emit("RESHAPE", call[0], shape if any(shape) else [1])


@converts("SQUEEZE")
def _squeeze(call: Call) -> None:
    ones = [axis for axis, size in enumerate(call[0].shape) if size == 1]
    axes = call.option("axes", ()) or (None if call[0].is_dynamic else ones)
    call.emit("SQUEEZE", call[0], axes or call.omitted(*INT32))


@converts("EXPAND_DIMS")
def _expand(call: Call) -> None:
    if call[0] in call.scalars:
        call.finish_as(call[0])
    else:
        call.emit("EXPAND_DIMS", call[0], call.number(1))


@converts("TRANSPOSE")
def _transpose(call: Call) -> None:
    rank = len(call[0].shape)
    call.emit("TRANSPOSE", call[0], [normalized_axis(axis, rank) for axis in call.known(1)] or [0])


@converts("REVERSE_V2")
def _reverse(call: Call) -> None:
    x, axes = call[0], [normalized_axis(axis, len(call[0].shape)) for axis in call.known(1)]
    for axis in axes:
        x = call.emit("REVERSE", x, [axis]) if axis == axes[-1] else call.step("REVERSE", x, [axis], like=x)
    if not axes:
        call.emit("CAST", x)


@converts("CONCATENATION")
def _concatenation(call: Call) -> None:
    if call.activation:
        call.refuse("with an activation")
    call.emit("CONCATENATION", *call.every_input, normalized_axis(call.option("axis"), len(call[0].shape)))


@converts("PACK")
def _pack(call: Call) -> None:
    if call[0] in call.scalars:
        call.emit("CONCATENATION", *call.every_input, 0)
    else:
        call.emit("PACK", normalized_axis(call.option("axis"), len(call[0].shape) + 1), *call.every_input)


@converts("GATHER")
def _gather(call: Call) -> None:
    if call.option("batch_axes"):
        call.refuse("with batch axes")
    x, axis = call[0], normalized_axis(call.option("axis"), len(call[0].shape))
    if call[1] not in call.scalars or len(x.shape) == 1:
        call.emit("GATHER", x, axis, call.indices(1))
    else:
        kept = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        call.emit("SQUEEZE", call.step("GATHER", x, axis, call.indices(1), like=call.out, shape=kept), [axis])


@converts("BATCH_TO_SPACE_ND")
def _batch_to_space(call: Call) -> None:
    crops = call.known(2)
    if not any(crops):
        call.emit("BATCH_TO_SPACE_ND", call[0], call.indices(1))
        return
    whole = call.step("BATCH_TO_SPACE_ND", call[0], call.indices(1), like=call.out, shape=(DYNAMIC,) * 4)
    require(len(crops) == 4 and min(crops) >= 0, f"crops are {crops}, expected four of 0 or more")
    ends = [0, -crops[1], -crops[3], 0]
    call.emit("STRIDED_SLICE", whole, [0, crops[0], crops[2], 0], ends, [1] * 4, 0, _mask([not end for end in ends]), 0)


@converts("STRIDED_SLICE")
def _strided_slice(call: Call) -> None:
    """LiteRT's has all of Python's indexing: fewer entries than axes, an ellipsis, new axes, and single indices."""
    x, count = call[0], call[1].size
    names = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_mask")
    require(0 < count <= 32, f"has {count} entries to begin at")
    from_start, to_end, ellipsis, new, shrunk = (
        [bool((call.option(name) >> at) & 1) for at in range(count)] for name in names
    )
    if count == len(x.shape) and not any((*ellipsis, *new, *shrunk, call.option("offset"))):
        call.emit("STRIDED_SLICE", x, *map(call.indices, (1, 2, 3)), _mask(from_start), _mask(to_end), 0)
        return
    begin, end, strides = map(call.known, (1, 2, 3))
    require(len(begin) == len(end) == len(strides), "begin, end and strides differ in length")
    whole, axes = (0, 0, 1, True, True, False), list[tuple[int, int, int, bool, bool, bool]]()
    unnamed = len(x.shape) - sum(not (ellipsis[at] or new[at]) for at in range(count))
    for at, (start, stop, stride) in enumerate(zip(begin, end, strides, strict=True)):
        if ellipsis[at]:
            axes += [whole] * unnamed
        elif shrunk[at] and not new[at]:
            start = 0 if from_start[at] else start
            axes.append((start, start + 1, 1, False, start == -1, True))
        elif not new[at]:
            axes.append((start, stop + start * call.option("offset"), stride, from_start[at], to_end[at], False))
    starts, stops, steps, *flags = zip(*axes, *[whole] * (len(x.shape) - len(axes)), strict=True)
    operands: list[Operand] = [x, starts, stops, steps, *map(_mask, flags)]
    if any(new):
        rank = max(len(x.shape) - sum(flags[2]), 1)
        call.finish_as(call.step("STRIDED_SLICE", *operands, like=call.out, shape=(DYNAMIC,) * rank))
    else:
        call.emit("STRIDED_SLICE", *operands)


def _mask(flags: Sequence[bool]) -> int:
    return sum(flag << axis for axis, flag in enumerate(flags[:31]))
