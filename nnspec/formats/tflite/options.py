"""The options of a model's operators, which are constant operands of its operations."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nnspec.formats.tflite.schema import SCHEMA
from nnspec.formats.tflite.tensors import type_name
from nnspec.model.dtypes import DType, NnapiType, frozen
from nnspec.model.errors import Location, UnsupportedError
from nnspec.model.graph import Graph, NnapiOperand, Tensor
from nnspec.operators.litert import Builtin, Invocation

_TYPES = {"bool": NnapiType.BOOL, "float32": NnapiType.FLOAT32, "[int32]": NnapiType.TENSOR_INT32}
_UNMAPPED = {
    "Concatenation": ("activation",),
    "FullyConnected": ("shuffled_weights", "quantization_spec"),
    "L2Norm": ("activation",),
    "UnidirectionalSequenceLSTM": ("diagonal_weights",),
}
"""The options that change a result, and that no operand stands for."""


def require_known(builtin: Builtin, options: Mapping[str, Any]) -> None:
    for name in _UNMAPPED.get(builtin.options, ()):
        if options[name]:
            raise UnsupportedError(f"{builtin.name} with the option {name}")
    if options.get("basic_kernel") and builtin.operator != "BASIC_LSTM":
        raise UnsupportedError("LSTM with the basic kernel, other than of uint8")


class Constants:
    """The operands that a model's options become. Equal ones are one tensor."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._made: dict[object, Tensor] = {}

    def of(self, kind: str, value: Any) -> Tensor:
        """`kind` is the option's in the schema."""
        if not (tensor := self._made.get((kind, value))):
            dtype = _TYPES.get(kind, NnapiType.INT32)
            data, name = frozen(np.array(value, dtype.storage)), f"param{len(self._made) + 1}"
            tensor = self._made[kind, value] = Tensor(name, dtype, data.shape, data=data, location=self._location)
        return tensor

    def fixed(self, value: float) -> Tensor:
        return self.of("bool" if isinstance(value, bool) else "int32" if isinstance(value, int) else "float32", value)

    def omitted(self, dtype: DType) -> Tensor:
        if dtype not in self._made:
            marks = NnapiOperand(omitted=True)
            self._made[dtype] = Tensor(
                f"omitted{len(self._made) + 1}", dtype, (0,), location=self._location, nnapi=marks
            )
        return self._made[dtype]


def table_of(builtin: Builtin, use: Invocation, numbers: Mapping[Graph, int]) -> dict[str, Any]:
    """The fields of an operator's options. Some only repeat what its tensors say. `numbers` are those of subgraphs."""
    table: dict[str, Any] = {}
    for name, kind in SCHEMA.tables[builtin.options].items():
        value = use.options.get(name)
        if name == "count":
            value = max(len(use.outputs), len(use.inputs) * (builtin.name == "PACK"))
        elif name in ("input_type", "output_type"):
            value = (use.x if name == "input_type" else use.out).dtype
        if isinstance(value, Graph):
            table[name] = numbers[value]
        elif value is not None and (value or kind != "[int32]"):
            table[name] = type_name(value) if kind == "Type" else value - 1 if name == "padding" else value
    return table
