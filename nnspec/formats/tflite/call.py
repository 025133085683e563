"""One operator of a model, and the means to write it as NNAPI operations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypeAlias

import numpy as np

from nnspec.formats.flatbuffer import Table
from nnspec.graph.builder import GraphBuilder
from nnspec.model.dtypes import Array, DType, NnapiType, Shape
from nnspec.model.errors import InvalidError, UnsupportedError, require
from nnspec.model.graph import DYNAMIC, Graph, NnapiOperand, Operation, Quantization, Tensor, Value
from nnspec.operators.nnapi import OPERATORS
from nnspec.operators.nnapi.types import INT32, INT64
from nnspec.operators.registry import Trait
from nnspec.runtime.interpreter import Interpreter

Operand: TypeAlias = Tensor | bool | int | float | Sequence[int] | Sequence[Sequence[int]]
"""A number is a scalar, and a list a TENSOR_INT32."""

_SCALARS = {bool: NnapiType.BOOL, int: NnapiType.INT32, float: NnapiType.FLOAT32}
_TRIED_SIZES = (6, 35)  # of dynamic axes; what is the same for both does not depend on them
_MOST_STEPS = 32  # operations behind a size that is worked out while reading


@dataclass
class Call:
    name: str
    table: Table
    inputs: list[Tensor | None]
    outputs: list[Tensor]
    builder: GraphBuilder
    tensor_at: Callable[[int], Tensor]
    subgraph_at: Callable[[int], Graph]
    custom_options: bytes
    scalars: set[Tensor]
    """The tensors that have rank 0 in the model."""

    def __getitem__(self, position: int) -> Tensor:
        if not (tensor := self.given(position)):
            raise InvalidError(f"has no input {position}")
        return tensor

    def given(self, position: int) -> Tensor | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def optional(self, position: int, dtype: DType | None = None) -> Tensor:
        return self.given(position) or self.omitted(dtype or self[0].dtype)

    def omitted(self, dtype: DType) -> Tensor:
        return replace(
            self.builder.tensor(
                "omitted", dtype, (0,), Quantization(1.0 if dtype.bits < 32 and dtype.is_integer else 0.0)
            ),
            nnapi=NnapiOperand(omitted=True),
        )

    @property
    def every_input(self) -> list[Tensor]:
        return [self[position] for position in range(max(len(self.inputs), 1))]

    @property
    def out(self) -> Tensor:
        return self.outputs[0]

    def option(self, name: str, default: Any = 0) -> Any:
        return (self.table["options"] or {}).get(name, default)

    @property
    def activation(self) -> int:
        """The fused one, whose codes are NNAPI's."""
        code: int = self.option("activation")
        return code if code <= 3 else self.refuse("with a fused activation that is no clamp")

    def refuse(self, form: str) -> NoReturn:
        raise UnsupportedError(f"{self.name} {form}")

    def emit(self, operator: str, *operands: Operand, to: Sequence[Tensor] = ()) -> Tensor:
        """An operation, marked as LiteRT's if NNAPI refuses it. Its results are the operator's own, or `to`."""
        inputs, outputs = tuple(map(self._tensor, operands)), tuple(to or self.outputs)
        operation, declaration = Operation(operator, inputs, outputs, location=self.table.location), OPERATORS[operator]
        try:
            declaration.check(operation)
        except (InvalidError, UnsupportedError):
            operation = replace(operation, litert=True)
            try:
                declaration.check(operation)
            except InvalidError as error:
                self.refuse(f"whose {error.message}" if '"' in error.message else f"that {error.message}")
        require(self.builder.producers.keys().isdisjoint(outputs), "writes a tensor that already has a value")
        self.builder.producers.update(dict.fromkeys(outputs, operation))
        return outputs[0]

    def step(self, operator: str, *operands: Operand, like: Tensor, shape: Shape | None = None) -> Tensor:
        """An operation on the way to the results."""
        return self.emit(operator, *operands, to=[self.temporary(operator.lower(), like, shape)])

    def temporary(self, role: str, like: Tensor, shape: Shape | None = None) -> Tensor:
        return self.builder.tensor(role, like.dtype, like.shape if shape is None else shape, like.quantization)

    def reshaped(self, x: Tensor, shape: Shape) -> Tensor:
        return x if x.shape == shape else self.step("RESHAPE", x, self._one_dynamic(shape), like=x, shape=shape)

    def finish_as(self, x: Tensor, out: Tensor | None = None) -> None:
        """The result is `x`, in the shape that the model declares."""
        out = out or self.out
        self.emit("RESHAPE", x, self._one_dynamic(out.shape), to=[out])

    def indices(self, position: int) -> Tensor:
        """An input of sizes or positions, in 32 bits."""
        tensor = self[position]
        if tensor.dtype not in INT64:
            return tensor
        narrow = replace(tensor, dtype=NnapiType.TENSOR_INT32)
        if tensor.data is None:
            return self.step("CAST", tensor, like=narrow)
        return self.builder.constant(
            np.clip(tensor.data, *narrow.dtype.range), narrow.dtype, name=tensor.name + ".int32"
        )

    def known(self, position: int, part: slice = slice(None)) -> list[Any]:
        """The values of an input that NNAPI takes as scalars. They may follow from constants and fixed sizes."""
        first, second = (self._worked_out(self[position], size, [0]) for size in _TRIED_SIZES)
        if first is None or second is None or not np.array_equal(first.ravel()[part], second.ravel()[part]):
            self.refuse(f"whose input {position} is only known when it runs")
        return list(first.ravel()[part].tolist())

    def number(self, position: int) -> Any:
        values = self.known(position)
        require(len(values) == 1, f"input {position} has {len(values)} values, expected one")
        return values[0]

    def _worked_out(self, tensor: Tensor, dynamic_size: int, steps: list[int]) -> Array | None:
        operation, steps[0] = self.builder.producers.get(tensor), steps[0] + 1
        if tensor.constant or not operation or operation.subgraphs or steps[0] > _MOST_STEPS:
            return tensor.constant.data if tensor.constant else None
        declaration, inputs = OPERATORS[operation.operator], []
        for each in operation.inputs:
            if Trait.MEASURES in declaration.traits:
                inputs.append(Value.placeholder(each, tuple(dynamic_size if size < 0 else size for size in each.shape)))
            elif (data := self._worked_out(each, dynamic_size, steps)) is not None:
                inputs.append(Value(each, data))
            else:
                return None
        unsized = replace(operation, outputs=tuple(replace(each, shape=()) for each in operation.outputs))
        return declaration.evaluate(unsized, inputs, Interpreter())[operation.outputs.index(tensor)]

    def _one_dynamic(self, shape: Shape) -> Shape:
        return shape if shape.count(DYNAMIC) <= 1 else self.refuse("on several dynamic sizes")

    def _tensor(self, operand: Operand) -> Tensor:
        if isinstance(operand, Tensor):
            return operand
        if isinstance(operand, bool | int | float):
            return self.builder.scalar(operand, _SCALARS[type(operand)])
        [dtype] = INT32
        return self.builder.constant(np.array(operand), dtype)


Conversion: TypeAlias = Callable[[Call], object]
CONVERSIONS: dict[str, Conversion] = {}
"""By the name of LiteRT's operator."""


def converts(*names: str) -> Callable[[Conversion], Conversion]:
    def register(conversion: Conversion) -> Conversion:
        CONVERSIONS.update(dict.fromkeys(names, conversion))
        return conversion

    return register
