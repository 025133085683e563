"""TOSA operations written as expressions. Steps that change nothing are dropped as they are made."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from nnspec.graph.builder import GraphBuilder
from nnspec.model.dtypes import Array, DType, Shape, TosaType
from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Operation, Tensor, Value
from nnspec.operators.nnapi.shapes import resized
from nnspec.operators.tosa import OPERATORS
from nnspec.runtime.interpreter import Interpreter

Term: TypeAlias = "Node | Array | float"

HIGHEST_RANK = 6  # at level 8K, and in Arm's model

_COMPARISONS = {"EQUAL", "GREATER", "GREATER_EQUAL"}
# These only lay data out. On constants they are done here, as anyone prepares weights ahead.
_FOLDED = {"CONCAT", "REVERSE", "SLICE", "TRANSPOSE"}


@dataclass(slots=True, unsafe_hash=True)  # never changed, but a frozen one is slow to make
class Node:
    builder: GraphBuilder
    tensor: Tensor

    @property
    def dtype(self) -> DType:
        return self.tensor.dtype

    @property
    def shape(self) -> Shape:
        return self.tensor.shape

    @property
    def rank(self) -> int:
        return len(self.tensor.shape)

    def constant(self, values: ArrayLike, dtype: DType | None = None) -> Node:
        """A constant in the same graph, of this node's type unless another is given."""
        if type(values) is int:
            return Node(self.builder, self.builder.small_constant(values, dtype or self.dtype))
        return Node(self.builder, self.builder.constant(values, dtype or self.dtype))

    def integers(self, values: tuple[int, ...], dtype: DType) -> Node:
        """A constant vector of integers, which is made once for each graph."""
        return Node(self.builder, self.builder.small_constant(values, dtype))

    def shape_constant(self, values: ArrayLike) -> Node:
        return self.integers(tuple(np.asarray(values).ravel().tolist()), TosaType.SHAPE)

    def apply(
        self, operator: str, *others: Node, shape: Shape | None = None, dtype: DType | None = None, **attributes: Any
    ) -> Node:
        """An operation whose first operand is this node. The result is like it, unless `shape` or `dtype` is given."""
        inputs = [self.tensor, *[node.tensor for node in others]]
        dtype, shape = dtype or self.tensor.dtype, self.tensor.shape if shape is None else tuple(map(int, shape))
        if operator != "RESHAPE":  # the next RESHAPE may yet take this one away
            require_rank(max(self.rank, len(shape)))
        if OPERATORS[operator].has_nan_mode:
            attributes["nan_mode"] = "PROPAGATE"
        if operator in _FOLDED and self.tensor.data is not None and all(tensor.data is not None for tensor in inputs):
            operation = Operation(operator, tuple(inputs), (Tensor("folded", dtype, shape),), attributes)
            values: list[Value] = [tensor.constant for tensor in inputs if tensor.constant]
            return self._laid_out(OPERATORS[operator].evaluate(operation, values, Interpreter())[0])
        return Node(self.builder, self.builder.emit(operator, inputs, dtype, shape, attributes))

    def _laid_out(self, data: Array) -> Node:
        return Node(self.builder, self.builder.constant(data, self.dtype, name=self.tensor.name))

    def made_by(self, operator: str) -> tuple[Node, Operation] | None:
        """The first operand and the operation, if this node is the result of such an operation."""
        producer = self.builder.producers.get(self.tensor)
        if producer is None or producer.operator != operator:
            return None
        return Node(self.builder, producer.inputs[0]), producer

    # Elementwise operations broadcast as numpy does.

    def broadcast(self, *others: Term) -> tuple[list[Node], Shape]:
        """This node and the others at one rank, and the shape that they broadcast to."""
        nodes = [self, *[other if isinstance(other, Node) else self.constant(other) for other in others]]
        shapes = [node.tensor.shape for node in nodes]
        if shapes.count(shapes[0]) == len(shapes):
            return nodes, shapes[0]
        shape = tuple(map(max, zip_longest(*map(reversed, shapes), fillvalue=1)))[::-1]
        return [node._at_rank(len(shape)) for node in nodes], shape

    def _at_rank(self, rank: int) -> Node:
        shape = self.tensor.shape
        return self if len(shape) == rank else self.reshape(*[1] * (rank - len(shape)), *shape)

    def binary(self, operator: str, other: Term, *operands: Node, **attributes: Any) -> Node:
        (left, right), shape = self.broadcast(other)
        dtype = TosaType.BOOL if operator in _COMPARISONS else self.dtype
        return left.apply(operator, right, *operands, shape=shape, dtype=dtype, **attributes)

    def times(self, other: Term, shift: int) -> Node:
        """`self * other / 2**shift`, with ties upward."""
        return self.binary("MUL", other, self.integers((shift,), TosaType.INT8))

    def __add__(self, other: Term) -> Node:
        return self if _is(other, 0) else self.binary("ADD", other)

    def __sub__(self, other: Term) -> Node:
        return self if _is(other, 0) else self.binary("SUB", other)

    def __rsub__(self, other: float) -> Node:
        return self.constant(other).binary("SUB", self)

    def __mul__(self, other: Term) -> Node:
        return self if _is(other, 1) else self.times(other, shift=0)

    def __truediv__(self, other: Node | float) -> Node:
        return self * (other.apply("RECIPROCAL") if isinstance(other, Node) else 1 / other)

    def __neg__(self) -> Node:
        return self.apply("NEGATE", self.constant([0]), self.constant([0]))

    def __lshift__(self, other: Term) -> Node:
        return self if _is(other, 0) else self.binary("LOGICAL_LEFT_SHIFT", other)

    def __rshift__(self, other: Term) -> Node:
        return self if _is(other, 0) else self.binary("ARITHMETIC_RIGHT_SHIFT", other, round=False)

    def __gt__(self, other: Term) -> Node:
        return self.binary("GREATER", other)

    def __ge__(self, other: Term) -> Node:
        return self.binary("GREATER_EQUAL", other)

    def __lt__(self, other: Term) -> Node:
        return self.broadcast(other)[0][1] > self

    def __le__(self, other: Term) -> Node:
        return self.broadcast(other)[0][1] >= self

    def __and__(self, other: Term) -> Node:
        return self.binary("LOGICAL_AND" if self.dtype is TosaType.BOOL else "BITWISE_AND", other)

    def __or__(self, other: Node) -> Node:
        return self.binary("LOGICAL_OR", other)

    def __invert__(self) -> Node:
        return self.apply("LOGICAL_NOT" if self.dtype is TosaType.BOOL else "BITWISE_NOT")

    def equals(self, other: Term) -> Node:
        return self.binary("EQUAL", other)

    def maximum(self, other: Term) -> Node:
        return self.binary("MAXIMUM", other)

    def minimum(self, other: Term) -> Node:
        return self.binary("MINIMUM", other)

    def where(self, condition: Node, otherwise: Term) -> Node:
        """This node where the condition holds, and `otherwise` elsewhere."""
        (chosen, condition, other), shape = self.broadcast(condition, otherwise)
        return condition.apply("SELECT", chosen, other, shape=shape, dtype=self.dtype)

    def clamp(self, low: float, high: float) -> Node:
        least, greatest = (-math.inf, math.inf) if self.dtype.is_float else self.dtype.range
        if low <= least and high >= greatest:
            return self
        if self.dtype is TosaType.INT32:  # which CLAMP does not take
            return self.maximum(low).minimum(high)
        low, high = self.dtype.narrow(np.array([max(low, least), min(high, greatest)])).tolist()
        return self.apply("CLAMP", min_val=low, max_val=high)

    def cast(self, dtype: DType) -> Node:
        return self if dtype is self.dtype else self.apply("CAST", dtype=dtype)

    def sqrt(self) -> Node:
        return self.apply("RSQRT").apply("RECIPROCAL")

    def reduce(self, operator: str, *axes: int) -> Node:
        """Each axis stays, with size 1."""
        result = self
        for axis in (axis % self.rank for axis in axes if self.shape[axis] != 1):
            result = result.apply(operator, shape=resized(result.shape, axis, 1), axis=axis)
        return result

    def sum(self, *axes: int) -> Node:
        return self.reduce("REDUCE_SUM", *axes)

    def reshape(self, *shape: int) -> Node:
        if shape == self.tensor.shape:
            return self
        shape = tuple([self.tensor.size // -math.prod(shape) if size == -1 else int(size) for size in shape])
        source = made[0] if (made := self.made_by("RESHAPE")) and shape != self.tensor.shape else self
        if shape == source.tensor.shape:
            return source
        sizes = self.integers(shape, TosaType.SHAPE)
        if source.tensor.data is not None:
            return source._laid_out(source.tensor.data.reshape(shape))
        return source.apply("RESHAPE", sizes, shape=shape)

    def transpose(self, *order: int) -> Node:
        if made := self.made_by("TRANSPOSE"):
            return made[0].transpose(*(made[1].attributes["perms"][axis] for axis in order))
        shape = tuple(self.shape[axis] for axis in order)
        moved = [axis for axis in order if self.shape[axis] != 1]
        if moved == sorted(moved):
            return self.reshape(*shape)
        return self.apply("TRANSPOSE", shape=shape, perms=tuple(map(int, order)))

    def slice(self, start: Sequence[int], size: Sequence[int]) -> Node:
        if tuple(size) == self.shape:
            return self
        return self.apply("SLICE", self.shape_constant(start), self.shape_constant(size), shape=tuple(size))

    def part(self, axis: int, start: int, size: int = 1) -> Node:
        return self.slice(resized((0,) * self.rank, axis, start), resized(self.shape, axis, size))

    def pad(self, amounts: Sequence[Sequence[int]], value: float = 0) -> Node:
        """`amounts` has a pair, before and after, for each axis."""
        shape = tuple(size + sum(pair) for size, pair in zip(self.shape, amounts, strict=True))
        if shape == self.shape:
            return self
        return self.apply("PAD", self.shape_constant(amounts), self.constant([value]), shape=shape)

    def tile(self, multiples: Sequence[int]) -> Node:
        shape = tuple(size * times for size, times in zip(self.shape, multiples, strict=True))
        return self if shape == self.shape else self.apply("TILE", self.shape_constant(multiples), shape=shape)

    def reverse(self, axis: int) -> Node:
        return self if self.shape[axis] == 1 else self.apply("REVERSE", axis=axis % self.rank)


def require_rank(rank: int) -> None:
    if rank > HIGHEST_RANK:
        raise UnsupportedError(f"it needs rank {rank}, and TOSA's levels stop at {HIGHEST_RANK}")


def folded(shape: Shape) -> Shape:
    """A shape with its first axes merged, if it has more than TOSA's levels allow."""
    extra = len(shape) - HIGHEST_RANK
    return (math.prod(shape[: extra + 1]), *shape[extra + 1 :]) if extra > 0 else shape


def _is(term: Term, number: int) -> bool:
    return isinstance(term, int | float) and term == number
