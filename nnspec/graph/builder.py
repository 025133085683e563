"""Builds a graph of either operator set, with nothing in it twice and nothing unused."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnspec.graph.flow import needed
from nnspec.graph.rewriting import with_tensors
from nnspec.model import limits
from nnspec.model.dtypes import DType, Shape, frozen
from nnspec.model.errors import Location
from nnspec.model.graph import Attributes, Graph, Operation, OperatorSet, Quantization, Tensor

_PLAIN = Quantization()
_COPY = {OperatorSet.TOSA: "IDENTITY", OperatorSet.NNAPI: "CAST"}


class GraphBuilder:
    def __init__(self, operator_set: OperatorSet) -> None:
        self.operator_set = operator_set
        self.location: Location | None = None
        """Where the operation now being translated stands in its source."""
        self.subject = ""
        """The name of that operation's result, which new tensors are named after."""
        self.origin: Operation | None = None
        """The operation now being translated."""
        self.producers: dict[Tensor, Operation] = {}
        self._is_quantized = operator_set is OperatorSet.NNAPI  # a quantization is slow to hash
        self._made: dict[Hashable, Tensor] = {}
        self._names: dict[str, int] = {}

    @property
    def operations(self) -> list[Operation]:
        return list(dict.fromkeys(self.producers.values()))

    def tensor(self, role: str, dtype: DType, shape: Shape, quantization: Quantization = _PLAIN) -> Tensor:
        return Tensor(self.unique(f"{self.subject}.{role}"), dtype, shape, quantization, None, self.location)

    def constant(self, values: ArrayLike, dtype: DType, quantization: Quantization = _PLAIN, name: str = "") -> Tensor:
        data = frozen(dtype.narrow(np.asarray(values)).view())
        key = (dtype, self._is_quantized and quantization, data.shape, data.tobytes())
        if not (tensor := self._made.get(key)):
            name = self.unique(name or f"{self.subject}.const")
            tensor = self._made[key] = Tensor(name, dtype, data.shape, quantization, data, self.location)
        return tensor

    def small_constant(self, values: tuple[int, ...] | int, dtype: DType) -> Tensor:
        """A constant of a few integers. Most have been asked for before, so they are looked up as they are."""
        if not (tensor := self._made.get((dtype, values))):
            tensor = self._made[dtype, values] = self.constant(dtype.of_numbers(values), dtype)
        return tensor

    def scalar(self, value: float, dtype: DType) -> Tensor:
        """An NNAPI scalar, named as one that a spec gives as a bare number."""
        count = self._names["param"] = self._names.get("param", 0) + 1
        return Tensor(f"param{count}", dtype, (), data=dtype.narrow(np.array(value)), location=self.location)

    def emit(
        self,
        operator: str,
        inputs: Sequence[Tensor],
        dtype: DType,
        shape: Shape,
        attributes: Mapping[str, Any] | None = None,
        quantization: Quantization = _PLAIN,
    ) -> Tensor:
        """Add an operation with one result, unless an equal one is there already, and return that result."""
        key = (operator, *inputs, dtype, shape, self._is_quantized and quantization, *(attributes or {}).items())
        if not (result := self._made.get(key)):
            self._made[key] = result = self.tensor(operator.lower(), dtype, shape, quantization)
            self.add(operator, inputs, (result,), attributes)
        return result

    def add(
        self,
        operator: str,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        attributes: Mapping[str, Any] | None = None,
    ) -> None:
        if len(self.producers) >= limits.current().operations:
            raise limits.exceeded("operations", "the translation's number of operations")
        operation = Operation(
            operator, tuple(inputs), tuple(outputs), Attributes(attributes or ()), self.location, origin=self.origin
        )
        for tensor in outputs:
            self.producers[tensor] = operation

    def graph(self, name: str, inputs: Sequence[Tensor], outputs: Sequence[tuple[str, Tensor]]) -> Graph:
        """The graph of the operations that the outputs need. Each output takes the name that comes with it."""
        renamed: dict[Tensor, Tensor] = {}
        for new_name, tensor in outputs:
            result = tensor
            if tensor in renamed or tensor not in self.producers:  # an output must be a result of its own
                result = self.tensor("copy", tensor.dtype, tensor.shape, tensor.quantization)
                self.add(_COPY[self.operator_set], [tensor], [result])
            renamed[result] = replace(result, name=new_name)
        operations = tuple(with_tensors(each, renamed) for each in needed(self.operations, renamed))
        return Graph(
            name, self.operator_set, tuple(inputs), tuple(renamed.values()), operations, location=self.location
        )

    def unique(self, name: str) -> str:
        count = self._names[name] = self._names.get(name, 0) + 1
        return name if count == 1 else f"{name}-{count}"
