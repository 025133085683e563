"""Graphs of either operator set. All of it is immutable, and compares by identity."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, NoReturn

import numpy as np

from nnspec.model import limits
from nnspec.model.dtypes import Array, DType, Shape, frozen
from nnspec.model.errors import InvalidError, Location, located, require

DYNAMIC = -1
"""A size that is not declared, but follows from the values of the graph's inputs."""


class OperatorSet(StrEnum):
    NNAPI = "NNAPI"
    TOSA = "TOSA"


@dataclass(frozen=True)
class Quantization:
    """real = scale * (stored - zero_point). Scales are kept as written; arithmetic narrows them to float32."""

    scale: float = 0.0
    zero_point: int = 0
    channel_scales: tuple[float, ...] = ()
    channel_axis: int | None = None
    channel_zero_points: tuple[int, ...] = ()


class NnapiOperand(NamedTuple):
    """The properties of a tensor that only NNAPI and LiteRT have."""

    omitted: bool = False
    """Whether the tensor stands for an optional operand that was left out."""
    shared_memory: bool = False
    """The constant is passed by reference, not copied into the model."""
    subgraph: Graph | None = None
    """What a SUBGRAPH operand refers to."""
    is_added: bool = False
    """A constant that a variation added. Its name is only a serial number."""
    is_int4: bool = False
    """A model stores this 8-bit constant two values to a byte."""
    sparsity: Mapping[str, Any] | None = None
    """How a model stores this constant sparsely, in the terms of its schema. `data` is dense."""


class TosaTensor(NamedTuple):
    """The properties of a tensor that only TOSA has."""

    unsigned: bool = False
    """The signed type carries the bits of unsigned values."""
    variable: str | None = None
    """The name of the variable that the tensor is; its `data` is then the first value."""
    unranked: bool = False
    """Whether not even the rank is declared. The tensor's shape is then one dynamic size."""


_PLAIN_OPERAND, _PLAIN_TENSOR = NnapiOperand(), TosaTensor()


@dataclass(frozen=True, eq=False)
class Tensor:
    """An operand. One that has `data` is a constant: no operation produces it, in TOSA either."""

    name: str
    dtype: DType
    shape: Shape
    """The declared shape. In NNAPI a 0 on a computed tensor, or no dimensions at all, may stand for unknown."""
    quantization: Quantization = Quantization()
    data: Array | None = field(default=None, repr=False)
    """A constant's read-only values as written: possibly flat, and float64 for any float. Compute with `constant`."""
    location: Location | None = None
    nnapi: NnapiOperand = field(default=_PLAIN_OPERAND, repr=False)
    tosa: TosaTensor = field(default=_PLAIN_TENSOR, repr=False)

    @property
    def omitted(self) -> bool:
        return self.nnapi.omitted

    @property
    def shared_memory(self) -> bool:
        return self.nnapi.shared_memory

    @property
    def subgraph(self) -> Graph | None:
        return self.nnapi.subgraph

    @property
    def unsigned(self) -> bool:
        return self.tosa.unsigned

    @property
    def variable(self) -> str | None:
        return self.tosa.variable

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def scale(self) -> float:
        """The float32 scale, which Python's float holds exactly."""
        return array("f", (scale,))[0] if (scale := self.quantization.scale) else 0.0

    @property
    def zero_point(self) -> int:
        return self.quantization.zero_point

    @property
    def is_dynamic(self) -> bool:
        return DYNAMIC in self.shape

    def of_any_shape(self) -> Tensor:
        """The tensor without a declared rank, so that values of any shape fit it."""
        return replace(self, shape=(DYNAMIC,), tosa=self.tosa._replace(unranked=True))

    def sized_by(self, shape: Shape) -> Tensor:
        """The tensor with its dynamic sizes taken from values of this shape, which may be flat."""
        if not self.is_dynamic:
            return self
        if self.tosa.unranked:
            return replace(self, shape=shape, tosa=self.tosa._replace(unranked=False))
        sizes = shape
        if len(shape) != len(self.shape):
            others, count = -math.prod(self.shape), math.prod(shape)
            fits = self.shape.count(DYNAMIC) == 1 and others > 0 and count % others == 0
            require(fits, f"the values have shape {list(shape)}, expected {list(self.shape)}")
            sizes = (count // others,) * len(self.shape)
        pairs = zip(self.shape, sizes, strict=True)
        return replace(self, shape=tuple(given if own == DYNAMIC else own for own, given in pairs))

    def fit(self, values: Array) -> Array:
        """`values` in this tensor's storage type and shape."""
        size = self.size
        try:
            if size > limits.current().tensor_elements:
                raise limits.exceeded("tensor_elements", f"shape {list(self.shape)}")
            if values.size != size:
                raise InvalidError(f"{values.size} values, but shape {list(self.shape)} needs {size}")
            return self.dtype.narrow(values).reshape(self.shape)
        except InvalidError:
            with located(self.location, f'"{self.name}"'):
                raise

    @property
    def constant(self) -> Value | None:
        """`data` in the tensor's storage type and shape, or None if the tensor is not a constant."""
        if (data := self.data) is None:
            return None
        is_stored = data.shape == self.shape and self.dtype.is_storage(data)
        return Value(self, data if is_stored else frozen(self.fit(data)))


@dataclass(eq=False, slots=True)
class Value:
    """A tensor with the data that it has in one run."""

    tensor: Tensor
    data: Array
    is_known: bool = True
    """False for a placeholder, whose data has the right shape and nothing else."""

    @classmethod
    def placeholder(cls, tensor: Tensor, shape: Shape) -> Value:
        """A value of which only the shape is known. It takes no memory."""
        storage = tensor.dtype.storage
        return cls(tensor, np.ndarray(shape, storage, bytes(storage.itemsize), strides=(0,) * len(shape)), False)

    @classmethod
    def as_declared(cls, tensor: Tensor) -> Value:
        """A tensor's value before a run: its data if it is a constant, and otherwise a placeholder."""
        return (
            cls.placeholder(tensor, (0,))
            if tensor.omitted
            else tensor.constant or cls.placeholder(tensor, tensor.shape)
        )

    @property
    def name(self) -> str:
        return self.tensor.name

    @property
    def dtype(self) -> DType:
        return self.tensor.dtype

    @property
    def shape(self) -> Shape:
        shape: Shape = self.data.shape
        return shape

    @property
    def rank(self) -> int:
        return self.data.ndim

    @property
    def size(self) -> int:
        return self.data.size

    @property
    def scale(self) -> float:
        return self.tensor.scale

    @property
    def zero_point(self) -> int:
        return self.tensor.zero_point


class Attributes(dict[str, Any]):
    """An operation's attributes, which refuse every change. Unlike a mapping proxy, they can be copied."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("an operation's attributes are read-only")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type[Attributes], tuple[dict[str, Any]]]:
        return Attributes, (dict(self),)


class Upgrade(NamedTuple):
    """Marks an operation that was not in the file, but stands for part of an operation of an older TOSA."""

    replaces: Operation | None = None
    """The old operation that gave the same result, for writing it as it was."""


@dataclass(frozen=True, eq=False)
class Operation:
    operator: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    attributes: Mapping[str, Any] = field(default_factory=Attributes)
    """TOSA 1.0's, by the schema's field names. A vector is a tuple of ints, an enum is its name, `acc_type` is a
    `TosaType`, `min_val` and `max_val` are Python numbers, and `*_graph` is a `Graph`. In a model, the options that are
    text."""
    location: Location | None = None
    upgrade: Upgrade | None = None
    draft: bool = False
    """Whether the operation comes from a graph of the TOSA 1.1 draft, and so may use what that adds."""
    origin: Operation | None = field(default=None, repr=False)
    """In a translation, the source's operation of which this one is a part."""
    litert: bool = False
    """NNAPI: it follows LiteRT's rules on operands, as each operation of a model does. Those allow further operators,
    types and operands, scalars and empty tensors, and the declared shapes of its results are not binding."""

    def __post_init__(self) -> None:
        if type(self.attributes) is not Attributes:
            object.__setattr__(self, "attributes", Attributes(self.attributes))

    @property
    def subgraphs(self) -> list[Graph]:
        found = []  # most operations have none, and loops find that out sooner than comprehensions
        for tensor in self.inputs:
            if below := tensor.nnapi.subgraph:
                found.append(below)
        for value in self.attributes.values():
            if type(value) is Graph:
                found.append(value)
        return found


@dataclass(frozen=True, eq=False)
class Graph:
    name: str
    operator_set: OperatorSet
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    operations: tuple[Operation, ...]
    """The operations in the source's order, which need not be an order that can run."""
    declared: tuple[Tensor, ...] = ()
    """The source's own order of tensors, where it has one."""
    relaxed: bool = False
    """NNAPI: float32 may be computed with the range and precision of float16."""
    location: Location | None = None
    is_unsized: bool = False
    """The shapes of its computed tensors are as a model's file gives them. The true ones come from running it."""

    @cached_property
    def tensors(self) -> tuple[Tensor, ...]:
        """Every tensor that this graph mentions, the declared ones first."""
        used = [tensor for operation in self.operations for tensor in (*operation.inputs, *operation.outputs)]
        return tuple(dict.fromkeys((*self.declared, *self.inputs, *used, *self.outputs)))

    @cached_property
    def subgraphs(self) -> tuple[Graph, ...]:
        """The graphs that its own operations call."""
        return tuple([below for operation in self.operations for below in operation.subgraphs])

    @cached_property
    def shapes(self) -> frozenset[Shape]:
        """The distinct shapes of this graph's tensors."""
        return frozenset([tensor.shape for tensor in self.tensors])

    @property
    def largest_size(self) -> int:
        return max(map(abs, map(math.prod, self.shapes)), default=0)

    @cached_property
    def is_dynamic(self) -> bool:
        """Whether a tensor in it, or in a graph below it, has a dynamic size."""
        return any(DYNAMIC in chain(*graph.shapes) for graph in self.walk())

    def walk(self) -> Iterator[Graph]:
        """This graph and each graph below it, once, parents first."""
        return self._walk() if self.subgraphs else iter((self,))

    def all_operations(self) -> list[Operation]:
        """The operations of this graph and of each graph below it."""
        return [operation for graph in self.walk() for operation in graph.operations]

    def all_tensors(self) -> list[Tensor]:
        """The tensors of this graph and of each graph below it. One that several mention is listed for each."""
        return [tensor for graph in self.walk() for tensor in graph.tensors]

    def _walk(self) -> Iterator[Graph]:
        seen: set[Graph] = set()
        pending = [self]
        while pending:
            if (graph := pending.pop()) not in seen:
                seen.add(graph)
                yield graph
                pending += reversed(graph.subgraphs)
