"""Reading a lone graph, or a test folder in a generator's layout or the conformance suite's."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nnspec.formats import arrays, files, mlir
from nnspec.formats.description import Folder, read_description
from nnspec.formats.tosa.reading import decoder, reader
from nnspec.model.dtypes import Array
from nnspec.model.errors import InvalidError, Location, located, require, suggestion
from nnspec.model.graph import Graph, Tensor
from nnspec.model.testcase import Original, TestCase, TosaTest

_REQUIRED = {"tosa_file": str, "ifm_name": list, "ifm_file": list}
_FIELDS = _REQUIRED | {
    **dict.fromkeys(
        ("ofm_name", "ofm_file", "expected_result_file", "profile", "tag", "variable_name", "variable_file"), list
    ),
    **dict.fromkeys(("expected_failure", "ignored_failure", "terminate_early", "non_finite_fp_data"), bool),
    **dict.fromkeys(("expected_failure_desc", "version"), str),
    **dict.fromkeys(("meta", "test_details", "test_requirements"), dict),
    "expected_return_code": int,
}
_UNMARKED = (
    "a TOSA binary of version 0.24 or before, from the time when those had no identifier; "
    "nnspec reads 0.50 and later, whose operators and types have other numbers"
)
_OUR_RESULT = re.compile(r"result-([0-9]+)\.npy")


def read_graph(content: bytes, path: Path) -> TestCase:
    graph, original = _graph(content, path)
    inputs, expected = (None,) * len(graph.inputs), (None,) * len(graph.outputs)
    name = path.name.partition(".")[0] or path.name
    return TestCase(name, graph, inputs, expected, Location(path), original=original)


def read_folder(desc: Path, root: Path | None = None) -> TestCase:
    description = _description(desc)
    folder, expect_failure = Folder(desc.parent, root or desc.parent), description.get("expected_failure", False)
    with located(Location(desc)):
        source = folder.inside(description["tosa_file"])
        stored, original = _graph(files.read_bytes(source), source, expect_failure)
        graph = _as_described(stored, description)
        inputs = _inputs(folder, description, graph.inputs)
        expected = (None,) * len(graph.outputs) if expect_failure else _expected(folder, description, graph.outputs)
    # A TOSA device finds inputs and outputs by name, but a function of MLIR has them by position.
    if original and (original.format == "tosa" or (graph.inputs, graph.outputs) == (stored.inputs, stored.outputs)):
        original = original._replace(graph=graph)
    tosa = TosaTest(description)
    return TestCase(folder.name, graph, inputs, expected, Location(desc), expect_failure, tosa=tosa, original=original)


def _graph(content: bytes, path: Path, expect_failure: bool = False) -> tuple[Graph, Original | None]:
    """The graph in a file, and the file itself if a device can take it as it is."""
    if decoder.is_binary(content):
        tree, schema = decoder.decode(content, path)
        graph = reader.read(tree, schema, expect_failure, content)
        return graph, Original("tosa", content, graph, schema.version)
    if content.startswith(mlir.BYTECODE):
        raise InvalidError(f"this is {mlir.BYTECODE_ADVICE}", Location(path))
    if mlir.is_text(path.name, content):
        from nnspec.formats.mlir import reader as mlir_reader

        original = mlir_reader.read_graph(content, path, expect_failure)
        return original.graph, original
    if b"\0" in content[:64] and not files.is_wide_text(content):
        is_unmarked = decoder.is_unmarked(content)
        raise InvalidError(
            _UNMARKED if is_unmarked else "neither text nor a flatbuffer with the identifier TOSA", Location(path)
        )
    from nnspec.formats.tosa.reading import text

    return reader.read(*text.read(files.decode_json(content, path), path), expect_failure), None


def _description(desc: Path) -> dict[str, Any]:
    description = read_description(desc, _REQUIRED, _FIELDS)
    with located(Location(desc)):
        _check_lengths(description)
    return description


def _check_lengths(description: Mapping[str, Any], subject: str = "ofm_name") -> None:
    for names, paths in (("ifm_name", "ifm_file"), ("ofm_name", "ofm_file"), ("ofm_name", "expected_result_file")):
        if names in description and paths in description:
            count, found = len(description[names]), len(description[paths])
            require(
                found == count, f"{names.replace('ofm_name', subject)} has {count} entries, but {paths} has {found}"
            )


def _as_described(graph: Graph, description: Mapping[str, Any]) -> Graph:
    """The graph with the description's inputs and outputs, in its order. Without `ofm_name`, all its outputs count."""
    if "ofm_name" not in description:
        description = {**description, "ofm_name": [tensor.name for tensor in graph.outputs]}
        _check_lengths(description, "the graph's list of outputs")
    inputs, outputs = _named(graph.inputs, description, "ifm_name"), _named(graph.outputs, description, "ofm_name")
    require(len(set(inputs)) == len(inputs), "ifm_name lists one input twice")
    if unlisted := set(graph.inputs).difference(inputs):
        raise InvalidError(f'ifm_name lacks the graph\'s input "{min(tensor.name for tensor in unlisted)}"')
    return replace(graph, inputs=inputs, outputs=outputs)


def _named(tensors: Sequence[Tensor], description: Mapping[str, Any], field: str) -> tuple[Tensor, ...]:
    """Arm's serializer names the inputs and outputs of an MLIR function by their positions."""
    role = "input" if field == "ifm_name" else "output"
    by_name = {tensor.name: tensor for tensor in tensors}
    known = {f"Tosa{role.title()}_{position}": tensor for position, tensor in enumerate(tensors)} | by_name
    for name in description[field]:
        if name not in known:
            raise InvalidError(f'{field} has "{name}", which is not an {role} of the graph{suggestion(name, by_name)}')
    return tuple(known[name] for name in description[field])


def _inputs(folder: Folder, description: Mapping[str, Any], tensors: Sequence[Tensor]) -> tuple[Array | None, ...]:
    """A folder may hold no input files, or leave some to Arm's data generator. Any other missing one is an error."""
    paths = [folder.data_file(name) for name in description["ifm_file"]]
    if "data_gen" not in description.get("meta", {}) and any(paths) and not all(paths):
        raise InvalidError(f'the input file "{description["ifm_file"][paths.index(None)]}" is missing')
    return tuple(arrays.read(path, tensor) if path else None for path, tensor in zip(paths, tensors, strict=True))


def _expected(folder: Folder, description: Mapping[str, Any], tensors: Sequence[Tensor]) -> tuple[Array | None, ...]:
    if "expected_result_file" in description:
        paths = [folder.data_file(name) or folder.inside(name) for name in description["expected_result_file"]]
        return tuple(map(arrays.read, paths, tensors))
    # A translated test numbers its files by the spec's outputs, of which it may lack some.
    ours = [match[1] for name in description.get("ofm_file", ()) if (match := _OUR_RESULT.fullmatch(name))]
    numbers = ours if len(ours) == len(tensors) else range(len(tensors))
    found = [folder.data_file(f"expected-{number}.npy") for number in numbers]
    return tuple(arrays.read(path, tensor) if path else None for path, tensor in zip(found, tensors, strict=True))
