"""A graph of LiteRT's builtin operators, with its true shapes, as a `.tflite` file."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nnspec.formats.flatbuffer_encoder import encode
from nnspec.formats.tflite import detection, options, tensors
from nnspec.formats.tflite.schema import LATER_OPTION_TAGS, OPERATORS, SCHEMA
from nnspec.model.graph import Graph, Operation, Quantization, Tensor
from nnspec.operators.litert import invocation_of, states_of, version_of
from nnspec.operators.litert.builtins import DETECTION
from nnspec.operators.nnapi import OPERATORS as DECLARATIONS
from nnspec.operators.nnapi.quantization import scales

SIGNATURE = "serving_default"
_LARGEST_SMALL_CODE = 127

Fields = dict[str, Any]


def render(graph: Graph) -> bytes:
    model = _Model({each: number for number, each in enumerate(graph.walk())})
    subgraphs = [_Subgraph(model).table(each) for each in model.numbers]
    root = {
        "version": 3,
        "operator_codes": [_code(*key) for key in model.codes],
        "subgraphs": subgraphs,
        "description": "nnspec",
        "buffers": [{"data": data} if data else {} for data in model.buffers],
        "signatures": [_signature(subgraphs[0])],
    }
    return encode(root, "Model", SCHEMA)


def _code(name: str, version: int) -> Fields:
    number = OPERATORS.index("CUSTOM" if name == DETECTION else name)
    code = {"small_code": min(number, _LARGEST_SMALL_CODE), "version": version, "code": number}
    return code | {"custom_code": name} if name == DETECTION else code


def _signature(subgraph: Fields) -> Fields:
    def ports(indices: Sequence[int]) -> list[Fields]:
        return [{"name": subgraph["tensors"][index]["name"], "tensor": index} for index in dict.fromkeys(indices)]

    return {"inputs": ports(subgraph["inputs"]), "outputs": ports(subgraph["outputs"]), "key": SIGNATURE}


class _Model:
    """What the subgraphs of one file share, each with its number."""

    def __init__(self, numbers: Mapping[Graph, int]) -> None:
        self.numbers = numbers
        self.codes: dict[tuple[str, int], int] = {}
        self.buffers = {b"": 0}


class _Subgraph:
    def __init__(self, model: _Model) -> None:
        self._model = model
        self._tables: list[Fields] = []
        self._indices: dict[tuple[Tensor, Quantization | None], int] = {}
        self._names: set[str] = set()
        self._variables: dict[Tensor, Tensor] = {}
        """For each value that a variable has, its first. They are all one tensor of the file."""

    def table(self, graph: Graph) -> Fields:
        for operation in graph.operations:
            for before, after in states_of(operation):
                self._variables[after] = self._variables.setdefault(before, before)
        inputs = tuple(map(self._index, graph.inputs))
        operators = list(map(self._operator, graph.operations))
        outputs = tuple(map(self._index, graph.outputs))
        return {
            "tensors": self._tables,
            "inputs": inputs,
            "outputs": outputs,
            "operators": operators,
            "name": graph.name,
        }

    def _operator(self, operation: Operation) -> Fields:
        builtin, use = invocation_of(operation)
        codes, biases = self._model.codes, _bias_quantizations(operation)
        table: Fields = {
            "opcode_index": codes.setdefault((builtin.name, version_of(builtin, use)), len(codes)),
            "inputs": tuple([self._index(tensor, biases.get(tensor)) if tensor else -1 for tensor in use.inputs]),
            "outputs": tuple(map(self._index, use.outputs)),
        }
        if use.intermediates:
            table["intermediates"] = tuple(map(self._index, use.intermediates))
        if builtin.name == DETECTION:
            table["custom_options"] = detection.encoded(use.options)
        elif builtin.options:
            field = "later_options" if builtin.options in LATER_OPTION_TAGS else "options"
            table |= {f"{field}_type": builtin.options, field: options.table_of(builtin, use, self._model.numbers)}
        return table

    def _index(self, tensor: Tensor, quantization: Quantization | None = None) -> int:
        """`quantization` replaces the tensor's own. A constant is written once for each that it is given."""
        is_variable, tensor = tensor in self._variables, self._variables.get(tensor, tensor)
        key = tensor, quantization if tensor.data is not None else None
        index = self._indices.setdefault(key, len(self._tables))
        if index == len(self._tables):
            table, data = tensors.table_of(tensor, quantization or tensor.quantization, is_variable)
            buffers, name = self._model.buffers, tensor.name
            while name in self._names:
                name = f"{name}-{index}"
            self._names.add(name)
            self._tables.append(table | {"name": name, "buffer": buffers.setdefault(data, len(buffers))})
        elif quantization and tensor.data is None:
            self._tables[index] |= tensors.table_of(tensor, quantization, is_variable)[0]
        return index


def _bias_quantizations(operation: Operation) -> dict[Tensor, Quantization]:
    """A layer's integer bias has the product of the scales of its input and its weights, which LiteRT checks."""
    slots = DECLARATIONS[operation.operator].signature(operation).slots
    if len(slots) < 3 or not slots[2][1].is_bias or not operation.inputs[0].scale:
        return {}
    x, weights, bias = operation.inputs[:3]
    products = (np.float32(x.scale) * scales(weights)).tolist()
    return {bias: Quantization(0.0, 0, tuple(products), 0) if isinstance(products, list) else Quantization(products)}
