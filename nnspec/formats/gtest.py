"""TOSA tests as GoogleTest sources that hold their own graph and data."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import jinja2
import numpy as np

from nnspec.formats import cpp, files
from nnspec.formats.flatbuffer_encoder import encode
from nnspec.formats.rendering import environment
from nnspec.formats.tosa import versions
from nnspec.formats.tosa.writing import tree
from nnspec.formats.tosa.writing.file_form import in_file_form
from nnspec.model.dtypes import Array, TosaType
from nnspec.model.graph import Tensor
from nnspec.model.testcase import AllowedErrors, TestCase

_SUPPORT = ("CMakeLists.txt", "nnspec_device.h", "nnspec_test.h", "arm_reference_device.cpp")
_BYTES_IN_LINE, _VALUES_IN_LINE = 28, 10
_OCTAL = [f"\\{byte:03o}" for byte in range(256)]


class Data(NamedTuple):
    name: str
    tensor: Tensor
    values: Array
    allowed: Array | None = None
    """For a float output, how far each element may be from its value."""


class Case(NamedTuple):
    identifier: str
    test: TestCase
    graph: bytes
    inputs: list[Data]
    outputs: list[Data]


def render(
    tests: Sequence[TestCase], source_name: str, allowed_errors: AllowedErrors, version: str = "1.0"
) -> Iterator[str]:
    identifiers = [_identifier(test.name) for test in tests]
    if len(set(identifiers)) < len(identifiers):
        identifiers = [f"{identifier}_{number}" for number, identifier in enumerate(identifiers)]
    return _template("test.cpp").generate(
        source=source_name,
        suite=_identifier(source_name.partition(".")[0]),
        cases=map(partial(_case, allowed_errors, version), identifiers, tests),
    )


def support_files() -> list[tuple[str, files.Content]]:
    return [(name, _template(name).generate(types=list(TosaType))) for name in _SUPPORT]


def _case(allowed_errors: AllowedErrors, version: str, identifier: str, test: TestCase) -> Case:
    test, schema = in_file_form(test, version), versions.schema_of(version)
    root = tree.build(test.graph, schema)
    block = tree.entry_block(root)
    inputs = _data(block["inputs"], test.graph.inputs, test.inputs)
    outputs = _data(block["outputs"], test.graph.outputs, test.expected)
    for index, allowed in enumerate(allowed_errors(test)):
        if allowed is not None and allowed.any():
            outputs[index] = outputs[index]._replace(allowed=allowed)
    return Case(identifier, test, encode(root, "TosaGraph", schema), inputs, outputs)


def _data(names: Sequence[str], tensors: Sequence[Tensor], arrays: Sequence[Array | None]) -> list[Data]:
    rows = zip(names, tensors, arrays, strict=True)
    return [Data(name, tensor, tensor.fit(values)) for name, tensor, values in rows if values is not None]


@cache
def _template(name: str) -> jinja2.Template:
    templates = environment(string=cpp.string, byte_rows=_byte_rows, rows=_rows, bounds=_bounds, storage=_storage)
    return templates.get_template(f"gtest/{name}.j2")


def _identifier(name: str) -> str:
    return re.sub(r"[^0-9A-Za-z]+", "_", name)


def _byte_rows(data: bytes) -> Iterator[str]:
    """Bytes as rows of a string literal, which compilers read far faster than a list of numbers."""
    for start in range(0, len(data), _BYTES_IN_LINE):
        yield "".join([_OCTAL[byte] for byte in data[start : start + _BYTES_IN_LINE]])


def _storage(values: Array) -> str:
    """The C++ type that holds an element. C++17 lacks the narrow floats, so every float is given by its bits."""
    return f"{'int' if values.dtype.kind == 'i' else 'uint'}{8 * values.itemsize}_t"


def _rows(values: Array) -> Iterator[str]:
    if values.dtype.kind in "ib":
        return _lines(list(map(str, values.astype(np.int64).ravel().tolist())))
    return _lines(list(map(hex, values.ravel().view(f"u{values.itemsize}").tolist())))


def _bounds(allowed: Array) -> Iterator[str]:
    return _lines([repr(bound).replace("inf", "HUGE_VAL") for bound in allowed.ravel().tolist()])


def _lines(literals: list[str]) -> Iterator[str]:
    return (", ".join(literals[start : start + _VALUES_IN_LINE]) for start in range(0, len(literals), _VALUES_IN_LINE))
