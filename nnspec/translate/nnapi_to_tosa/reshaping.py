"""Operations that keep every value, and change only the shape or the order."""

from __future__ import annotations

from nnspec.model.dtypes import Shape, TosaType
from nnspec.model.graph import Value
from nnspec.operators.nnapi.reshaping import axis_order
from nnspec.translate.nnapi_to_tosa import integers
from nnspec.translate.nnapi_to_tosa.composites import along, around
from nnspec.translate.nnapi_to_tosa.expressions import Node
from nnspec.translate.nnapi_to_tosa.scope import Scope, lowers


@lowers("RESHAPE", "SQUEEZE", "EXPAND_DIMS", only_moves=True)
def reshape(x: Node, shape: Shape) -> Node:
    return x.reshape(*shape)


@lowers("RANK")
def rank(scope: Scope, x: Value) -> Node:
    return scope[x].constant(x.rank, TosaType.INT32)


@lowers("SHAPE")
def shape_of(scope: Scope, x: Value) -> Node:
    return scope[x].constant(x.shape, TosaType.INT32)


@lowers("TRANSPOSE", only_moves=True)
def transpose(x: Node, permutation: list[int] | None) -> Node:
    return x.transpose(*axis_order(x.rank, permutation))


@lowers("REVERSE", only_moves=True)
def reverse(x: Node, axes: list[int]) -> Node:
    return along(x, axes[0], Node.reverse)


@lowers("CHANNEL_SHUFFLE", only_moves=True)
def channel_shuffle(x: Node, groups: int, axis: int) -> Node:
    outer, _, inner = around(x, axis).shape
    return x.reshape(outer, groups, -1, inner).transpose(0, 2, 1, 3).reshape(*x.shape)


@lowers("DEPTH_TO_SPACE", only_moves=True)
def depth_to_space(x: Node, block: int, nchw: bool, shape: Shape) -> Node:
    if nchw:
        blocks = x.reshape(x.shape[0], block, block, -1, *x.shape[2:]).transpose(0, 3, 4, 1, 5, 2)
    else:
        blocks = x.reshape(*x.shape[:3], block, block, -1).transpose(0, 1, 3, 2, 4, 5)
    return blocks.reshape(*shape)


@lowers("SPACE_TO_DEPTH", only_moves=True)
def space_to_depth(x: Node, block: int, nchw: bool, shape: Shape) -> Node:
    order = (0, 3, 5, 1, 2, 4) if nchw else (0, 1, 3, 2, 4, 5)
    return _in_blocks(x, [block, block], nchw).transpose(*order).reshape(*shape)


@lowers("BATCH_TO_SPACE_ND", only_moves=True)
def batch_to_space(x: Node, block: list[int], nchw: bool, shape: Shape) -> Node:
    order = (2, 3, 4, 0, 5, 1) if nchw else (2, 3, 0, 4, 1, 5)
    return x.reshape(*block, -1, *x.shape[1:]).transpose(*order).reshape(*shape)


@lowers("SPACE_TO_BATCH_ND")
def space_to_batch(scope: Scope, x: Value, block: list[int], paddings: list[list[int]], nchw: bool) -> Node:
    amounts = [[0, 0], [0, 0], *paddings] if nchw else [[0, 0], *paddings, [0, 0]]
    order = (3, 5, 0, 1, 2, 4) if nchw else (2, 4, 0, 1, 3, 5)
    return _in_blocks(scope[x].pad(amounts, integers.zero_point(x)), block, nchw).transpose(*order)


def _in_blocks(image: Node, block: list[int], nchw: bool) -> Node:
    """The height and the width each become two axes: which block, and where in it."""
    at = 2 if nchw else 1
    height, width = image.shape[at : at + 2]
    split = (height // block[0], block[0], width // block[1], block[1])
    return image.reshape(*image.shape[:at], *split, *image.shape[at + 2 :])
