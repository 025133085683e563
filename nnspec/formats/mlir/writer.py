"""A TOSA test as a module of MLIR's TOSA dialect, in the generic form."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import jinja2
import numpy as np

from nnspec.formats.mlir.dialect import ELEMENTS, ENUM_VALUES, ENUMS
from nnspec.formats.rendering import environment
from nnspec.formats.tosa import packing
from nnspec.formats.tosa.reading.variables import ACCESSES
from nnspec.formats.tosa.writing.file_form import in_file_form
from nnspec.formats.tosa.writing.tree import unique_names
from nnspec.model.dtypes import Array, DType, TosaType
from nnspec.model.graph import Graph, Operation, Tensor
from nnspec.model.testcase import TestCase
from nnspec.operators.tosa import OPERATORS
from nnspec.operators.tosa.profiles import DRAFT
from nnspec.operators.tosa.requirements import requirements

_LISTED = 64  # a larger constant is written as its bytes
_ESCAPED = re.compile(rb"[^ !#-\[\]-~]")


class SsaValue(NamedTuple):
    name: str
    type: str


class Line(NamedTuple):
    operator: str
    operands: Sequence[SsaValue]
    results: Sequence[SsaValue]
    properties: Mapping[str, str]
    regions: Sequence[Block] = ()


class Block(NamedTuple):
    arguments: Sequence[SsaValue]
    lines: Sequence[Line]
    results: Sequence[SsaValue]


def render(test: TestCase, version: str = "1.0") -> Iterator[str]:
    graph = in_file_form(test, version).graph
    variables = dict.fromkeys(tensor for tensor in graph.all_tensors() if tensor.variable)
    names = unique_names([*graph.inputs, *graph.outputs])
    return _template().generate(
        name=test.name,
        version=f"{version}.draft" if version == DRAFT else version,
        notes=test.notes,
        needs=requirements(graph),
        variables=map(_variable, variables),
        main=_block(graph, itertools.count()),
        input_names=[names[tensor] for tensor in graph.inputs],
        output_names=[names[tensor] for tensor in graph.outputs],
    )


@cache
def _template() -> jinja2.Template:
    return environment(string=_string).get_template("mlir/module.mlir.j2")


def _block(graph: Graph, numbers: Iterator[int]) -> Block:
    values: dict[Tensor, SsaValue] = {}
    lines = []

    def define(tensors: Sequence[Tensor]) -> list[SsaValue]:
        values.update((tensor, SsaValue(f"%{next(numbers)}", _type(tensor))) for tensor in tensors)
        return [values[tensor] for tensor in tensors]

    def use(tensors: Sequence[Tensor]) -> list[SsaValue]:
        for tensor in tensors:
            if tensor not in values:
                operator = "const_shape" if tensor.dtype is TosaType.SHAPE else "const"
                lines.append(Line(operator, (), define([tensor]), {"values": _dense(tensor)}))
        return [values[tensor] for tensor in tensors]

    arguments = define(graph.inputs)
    for operation in graph.operations:
        operands = use([tensor for tensor in operation.inputs if not tensor.variable])
        results = define([tensor for tensor in operation.outputs if not tensor.variable])
        declared = (operation.attributes.get(attribute.name) for attribute in OPERATORS[operation.operator].attributes)
        regions = [_block(value, numbers) for value in declared if isinstance(value, Graph)]
        lines.append(Line(operation.operator.lower(), operands, results, _properties(operation), regions))
    return Block(arguments, lines, use(graph.outputs))


def _variable(tensor: Tensor) -> Line:
    shape = Tensor("", TosaType.SHAPE, (len(tensor.shape),), data=np.array(tensor.shape, np.int64))
    properties = {"sym_name": _symbol(tensor), "type": ELEMENTS[tensor.dtype], "var_shape": _dense(shape)}
    return Line("variable", (), (), properties | ({"initial_value": _dense(tensor)} if tensor.constant else {}))


def _symbol(variable: Tensor) -> str:
    """A variable's symbol, which must differ from the function's."""
    return _string(re.sub(r"^(main_*)$", r"\1_", str(variable.variable)))


def _properties(operation: Operation) -> dict[str, str]:
    if operation.operator in ACCESSES:
        return {"name": _symbol(OPERATORS[operation.operator].bind(operation, operation.inputs)["variable"])}
    names = (attribute.name for attribute in OPERATORS[operation.operator].attributes)
    values = {name: operation.attributes[name] for name in names if name in operation.attributes}
    return {name: _property(name, value, operation) for name, value in values.items() if not isinstance(value, Graph)}


def _property(name: str, value: Any, operation: Operation) -> str:
    if name in ("min_val", "max_val"):
        dtype = operation.inputs[0].dtype
        return f"{_literals(dtype.narrow(np.array([value])), dtype)[0]} : {ELEMENTS[dtype]}"
    if name in ENUMS:
        return f"#tosa.{ENUMS[name]}<{ENUM_VALUES.get(value, value)}>"
    if isinstance(value, DType):
        return ELEMENTS[value]
    if isinstance(value, Sequence):
        return f"array<{'i32' if name == 'perms' else 'i64'}: {', '.join(map(str, value))}>"
    return f"{value} : i32" if name == "axis" else str(bool(value)).lower()


def _type(tensor: Tensor) -> str:
    return f"!tosa.shape<{tensor.size}>" if tensor.dtype is TosaType.SHAPE else _tensor_type(tensor.shape, tensor.dtype)


def _tensor_type(shape: Sequence[int], dtype: DType) -> str:
    return f"tensor<{'x'.join((*map(str, shape), ELEMENTS[dtype]))}>"


def _dense(tensor: Tensor) -> str:
    assert tensor.constant
    data, dtype = tensor.constant.data, tensor.dtype
    shape = (tensor.size,) if dtype is TosaType.SHAPE else tensor.shape
    if data.size > _LISTED and dtype not in (TosaType.BOOL, TosaType.INT4, TosaType.SHAPE):
        return f'dense<"0x{packing.pack(data, dtype).hex()}"> : {_tensor_type(shape, dtype)}'
    items = _literals(data.ravel(), dtype)
    for size in reversed(shape if items else ()):
        items = [f"[{', '.join(items[start : start + size])}]" for start in range(0, len(items), size)]
    return f"dense<{''.join(items)}> : {_tensor_type(shape, dtype)}"


def _literals(values: Array, dtype: DType) -> list[str]:
    """Values as MLIR literals. A float needs a decimal point, and infinity and NaN are given by their bits."""
    if not dtype.is_float:
        return [str(value).lower() for value in values.tolist()]
    numbers, bits = values.astype(np.float32), values.view(f"u{values.itemsize}")
    return [
        np.format_float_scientific(number, trim="0") if math.isfinite(number) else f"0x{pattern:X}"
        for number, pattern in zip(numbers, bits, strict=True)
    ]


def _string(text: str) -> str:
    data = text.encode(errors="backslashreplace")
    return '"' + _ESCAPED.sub(lambda match: b"\\%02X" % ord(match[0]), data).decode() + '"'
