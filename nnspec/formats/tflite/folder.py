"""A LiteRT test: a folder with a model, its inputs, its expected values and `desc.json`."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nnspec.formats import arrays, files
from nnspec.formats.description import Folder, read_description
from nnspec.model.dtypes import Array
from nnspec.model.errors import InvalidError, Location, located, require
from nnspec.model.graph import Tensor
from nnspec.model.testcase import TestCase, TosaTest

MODEL = "test.tflite"
_REQUIRED = {"tflite_file": str, "ifm_file": list, "ofm_file": list}
_FIELDS = _REQUIRED | {"ifm_name": list, "ofm_name": list, "relaxed": bool}
_NUMBERED = re.compile(r"(?:input|result)-([0-9]{1,9})\.npy")


def members(test: TestCase) -> list[tuple[str, files.Content]]:
    """The files of a test whose graph is of builtin operators. `desc.json` comes last."""
    from nnspec.formats.tflite.writer import render

    graph = test.graph
    inputs = [f"input-{number}.npy" for number in test.input_numbers or range(len(graph.inputs))]
    numbers = test.output_numbers or range(len(graph.outputs))
    description = {
        "tflite_file": MODEL,
        "ifm_name": [tensor.name for tensor in graph.inputs],
        "ifm_file": inputs,
        "ofm_name": [tensor.name for tensor in graph.outputs],
        "ofm_file": [f"result-{number}.npy" for number in numbers],
    } | ({"relaxed": True} if graph.relaxed else {})
    names = (*inputs, *(f"expected-{number}.npy" for number in numbers))
    data = zip(names, graph.inputs + graph.outputs, test.inputs + test.expected, strict=True)
    return [
        (MODEL, render(graph)),
        *(
            (name, arrays.to_npy(tensor.fit(values), tensor.dtype))
            for name, tensor, values in data
            if values is not None
        ),
        ("desc.json", f"{json.dumps(description, indent=2)}\n".encode()),
    ]


def read(desc: Path, root: Path | None = None) -> TestCase:
    from nnspec.formats.tflite.reader import read_first

    description, folder = read_description(desc, _REQUIRED, _FIELDS), Folder(desc.parent, root or desc.parent)
    with located(Location(desc)):
        source = folder.inside(description["tflite_file"])
        test = read_first(files.read_bytes(source), source)
        graph, given, results = test.graph, description["ifm_file"], description["ofm_file"]
        for field, tensors, side in (("ifm_file", graph.inputs, "inputs"), ("ofm_file", graph.outputs, "outputs")):
            count = len(description[field])
            require(count == len(tensors), f"{field} has {count} entries, but the model has {len(tensors)} {side}")
        paths = [folder.data_file(name) for name in given]
        if any(paths) and not all(paths):
            raise InvalidError(f'the input file "{given[paths.index(None)]}" is missing')
        inputs = tuple(
            arrays.read(path, tensor) if path else None for path, tensor in zip(paths, graph.inputs, strict=True)
        )
        stored = [folder.data_file(f"expected-{number}.npy") for number in _numbers(results) or range(len(results))]
        expected = tuple(map(_expected, stored, graph.outputs))
    graph = replace(graph, relaxed=True) if description.get("relaxed") else graph
    original = test.original and test.original._replace(graph=graph)
    numbers = TosaTest(input_numbers=_numbers(given), output_numbers=_numbers(results))
    return replace(
        test,
        name=folder.name,
        graph=graph,
        inputs=inputs,
        expected=expected,
        location=Location(desc),
        tosa=numbers,
        original=original,
    )


def _numbers(names: Sequence[str]) -> tuple[int, ...] | None:
    """A translated test numbers its files by the source's inputs and outputs, of which it may lack some."""
    numbers = tuple(int(match[1]) for name in names if (match := _NUMBERED.fullmatch(name)))
    return numbers if len(set(numbers)) == len(names) else None


def _expected(path: Path | None, tensor: Tensor) -> Array | None:
    """The values keep their own shape, since the model's comes from running it."""
    return arrays.read(path, tensor.of_any_shape()) if path else None
