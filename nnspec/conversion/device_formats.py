"""The formats in which a device can get a test. Each brings its writer, and the arithmetic that judges the results."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypedDict

from nnspec.conversion.preparing import Prepared, prepared
from nnspec.conversion.room import require_room, written_tensors
from nnspec.conversion.targets import TARGETS, FileTarget, FolderTarget
from nnspec.formats.files import Content
from nnspec.formats.readers import DESCRIPTION
from nnspec.judge.outcome import passed
from nnspec.model.capabilities import Capabilities
from nnspec.model.errors import Error, UnsupportedError
from nnspec.model.graph import OperatorSet
from nnspec.model.options import Options
from nnspec.model.testcase import TestCase

Files: TypeAlias = dict[str, Content]
"""A test folder's files by name. The one that makes the folder a test comes last."""


def _never(source: TestCase, ready: TestCase) -> bool:
    return False


def _always(source: TestCase, ready: TestCase) -> bool:
    return True


def _has_stored_sizes(source: TestCase, ready: TestCase) -> bool:
    """A LiteRT model that nobody resizes has 1 for each dynamic size."""
    pairs = zip(source.graph.inputs, ready.graph.inputs, strict=False)
    return all(abs(declared.size) == fixed.size for declared, fixed in pairs)


@dataclass(frozen=True)
class DeviceFormat:
    name: str
    """Its target in `TARGETS`."""
    graph_file: str
    render: Callable[[TestCase, Options], Files]
    source_file: str = DESCRIPTION
    """The file of a test folder that commands take as the source."""
    holds_negative_tests: bool = True
    arithmetic: str | None = None
    """The formulas that the format's operators follow, where a source may have others."""
    takes_dynamic_file: Callable[[TestCase, TestCase], bool] = _never
    """Whether a file with dynamic sizes can stand for a test in which they are fixed."""

    def has_operators_of(self, test: TestCase) -> bool:
        return TARGETS[self.name].operator_set is test.graph.operator_set

    def prepared(self, test: TestCase, options: Options) -> Prepared:
        """The test in this format, with the results that the format's arithmetic gives."""
        operator_set = TARGETS[self.name].operator_set
        try:
            is_writable = self.holds_negative_tests or (test.original and test.original.format == self.name)
            if test.expect_failure and not (is_writable and self.has_operators_of(test)):
                raise UnsupportedError(f'a test that must be refused has no form in the format "{self.name}"')
            require_room(written_tensors([test]))
            ready, outcome = prepared(
                test, operator_set, replace(options, to=self.name, recompute=True, is_for_device=True)
            )
        except Error as error:
            return Prepared(None, passed(test).failed(error))
        return Prepared(ready and self._with_original(ready, test, options), outcome)

    def files(self, test: TestCase, options: Options, raw_inputs: bool = False) -> Files:
        """The folder of a test that is `prepared`."""
        found = self.render(test, replace(options, to=self.name))
        if test.original:
            found[self.graph_file] = test.original.content
        return _with_raw_inputs(found, test) if raw_inputs and DESCRIPTION in found else found

    def _with_original(self, ready: TestCase, source: TestCase, options: Options) -> TestCase:
        """A prepared test keeps its source's file only if the device can take that as it is."""
        original = source.original
        is_usable = (
            original
            and original.graph is source.graph
            and original.format == self.name
            and original.version in (None, options.tosa_version)
            and (not source.graph.is_dynamic or self.takes_dynamic_file(source, ready))
        )
        return replace(ready, original=original._replace(graph=ready.graph) if original and is_usable else None)


def _tosa(test: TestCase, options: Options) -> Files:
    from nnspec.formats import tosa
    from nnspec.judge.agreement import coarse_allowed_errors

    has_answers = any(values is not None for values in test.expected)
    found = dict(tosa.folder_files(test, coarse_allowed_errors, options.tosa_version, with_text=has_answers))
    if not test.original:
        return found
    found.pop("test.json", None)  # it would show the rewritten graph
    inputs, outputs = ([tensor.name for tensor in each] for each in (test.graph.inputs, test.graph.outputs))
    return _described(found, ifm_name=inputs, ofm_name=outputs)


def _mlir(test: TestCase, options: Options) -> Files:
    """A TOSA test folder whose graph is MLIR text."""
    from nnspec.formats.mlir import writer

    text = b"" if test.original else writer.render(test, options.tosa_version)
    data = {name: content for name, content in _tosa(test, options).items() if not name.startswith("test.")}
    return _described({MLIR.graph_file: text, **data}, tosa_file=MLIR.graph_file)


def _folder_of_target(test: TestCase, options: Options) -> Files:
    target = TARGETS[options.to]
    assert isinstance(target, FolderTarget)
    return dict(target.render(test, options))


def _spec(test: TestCase, options: Options) -> Files:
    target = TARGETS["spec"]
    assert isinstance(target, FileTarget)
    return {SPEC.graph_file: [*target.render([test], test.source.name, options)]}


def _described(found: Files, **fields: Any) -> Files:
    description = json.loads(as_bytes(found.pop(DESCRIPTION))) | fields
    return found | {DESCRIPTION: f"{json.dumps(description, indent=2)}\n".encode()}


def _with_raw_inputs(found: Files, test: TestCase) -> Files:
    """Each input as little-endian values with no header, in a `.bin` file that the description names."""
    raw = {}
    names = json.loads(as_bytes(found[DESCRIPTION]))["ifm_file"]
    for name, values in zip(names, (each for each in test.input_arrays if each is not None), strict=True):
        del found[name]
        raw[re.sub(r"\.npy$", ".bin", name)] = values.tobytes()
    return _described({**raw, **found}, ifm_file=list(raw))


def as_bytes(content: Content) -> bytes:
    return content if isinstance(content, bytes) else "".join(content).encode(errors="backslashreplace")


TOSA = DeviceFormat("tosa", "test.tosa", _tosa)
MLIR = DeviceFormat("mlir", "test.mlir", _mlir, holds_negative_tests=False, takes_dynamic_file=_always)
TFLITE = DeviceFormat(
    "tflite",
    "test.tflite",
    _folder_of_target,
    holds_negative_tests=False,
    arithmetic="litert",
    takes_dynamic_file=_has_stored_sizes,
)
SPEC = DeviceFormat("spec", "test.mod.py", _spec, source_file="test.mod.py")
"""Only a function gets a spec as it is."""

FORMATS = {each.name: each for each in (TOSA, MLIR, TFLITE, SPEC)}
DEFAULT = TOSA
"""What a command gets unless the user names another format."""


def own_format(test: TestCase) -> DeviceFormat:
    """The format whose operators and arithmetic a test has as it was loaded."""
    if test.graph.operator_set is OperatorSet.TOSA:
        return TOSA
    return TFLITE if test.arithmetic.is_litert else SPEC


def as_loaded(test: TestCase, options: Options) -> Prepared:
    """The test with its own operators, and the results that its own arithmetic gives."""
    if test.graph.operator_set is OperatorSet.TOSA or test.expect_failure:
        return prepared(test, test.graph.operator_set, replace(options, recompute=True))
    return prepared(test, None, replace(options, recompute=True))


class FormatChoices(TypedDict, total=False):
    """The keyword arguments of the library's `test` and `reduce` that say how a test is written."""

    tosa: bool
    tosa_version: str
    rounding: str
    profile: str | None
    extensions: str | None
    level: str | None


def library_options(
    seed: int,
    format: str | None,
    *,
    tosa: bool = False,
    tosa_version: str = "1.0",
    rounding: str = "double",
    profile: str | None = None,
    extensions: str | None = None,
    level: str | None = None,
) -> tuple[str | None, Options]:
    """The format and the options that the keyword arguments of the library's `test` and `reduce` stand for."""
    capabilities = Capabilities.stated(profile, extensions, level)
    options = Options(TOSA.name, tosa_version=tosa_version, rounding=rounding, seed=seed, capabilities=capabilities)
    return format or (TOSA.name if tosa else None), options
