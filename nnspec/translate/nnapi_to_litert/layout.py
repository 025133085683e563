"""Operators that move values, and say how in other ways than LiteRT's do."""

import math

from nnspec.model.graph import Operation, Tensor, Value
from nnspec.translate.nnapi_to_litert.rewriting import ToLiteRt, decomposes


@decomposes("CHANNEL_SHUFFLE")
def channel_shuffle(r: ToLiteRt, x: Value, groups: int, axis: int, out: Tensor) -> None:
    axis %= x.rank
    grouped = r.reshaped(x.tensor, math.prod(x.shape[:axis]), groups, x.shape[axis] // groups, -1)
    r.emit("RESHAPE", r.step("TRANSPOSE", grouped, [0, 2, 1, 3]), out.shape, to=out)


@decomposes("TRANSPOSE")
def transpose(r: ToLiteRt, operation: Operation, out: Tensor) -> None:
    x, permutation = operation.inputs
    r.emit("TRANSPOSE", x, [1, 0] if permutation.omitted else permutation, to=out)


@decomposes("BATCH_TO_SPACE_ND")
def batch_to_space(r: ToLiteRt, x: Value, block: list[int], out: Tensor) -> None:
    r.emit("BATCH_TO_SPACE_ND", x, block, False, [[0, 0], [0, 0]], to=out)
