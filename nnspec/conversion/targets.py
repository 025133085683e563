"""What each target needs of a test, and which files it makes. Writers load when they are first used."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from nnspec.formats.files import Content
from nnspec.judge.agreement import allowed_errors, coarse_allowed_errors
from nnspec.model.choices import MOST_IN_TEXT
from nnspec.model.graph import OperatorSet
from nnspec.model.options import Options
from nnspec.model.testcase import TestCase

Members: TypeAlias = Iterable[tuple[str, Content]]


@dataclass(frozen=True)
class FileTarget:
    """One file for each source."""

    operator_set: OperatorSet | None
    suffix: str
    render: Callable[[Sequence[TestCase], str, Options], Content]
    support: Callable[[], Members] = tuple
    """Files that the whole output folder shares."""


@dataclass(frozen=True)
class FolderTarget:
    """One folder for each test."""

    render: Callable[[TestCase, Options], Members]
    holds_negative_tests: bool
    own_files: str = ""
    """A pattern for the names that it may have written before, and does not always write."""
    operator_set: OperatorSet = OperatorSet.TOSA
    when_left_out: Mapping[str, str] = field(default_factory=dict)
    """The note for a folder that lacks a file."""
    render_twin: Callable[[TestCase, Members], Members] | None = None
    """The files of a relaxed test, from those of its strict twin, which differs only in its tolerance."""


def _vts(tests: Sequence[TestCase], source_name: str, options: Options) -> Content:
    from nnspec.formats import vts

    _warn_of_doubts(tests)
    return vts.render(tests, source_name, options.style)


def _spec(tests: Sequence[TestCase], source_name: str, options: Options) -> Content:
    from nnspec.formats.spec import writer

    _warn_of_doubts(tests)
    return writer.render(tests, source_name)


def _warn_of_doubts(tests: Sequence[TestCase]) -> None:
    from nnspec.judge.compliance import doubts

    for doubt in doubts(tests):
        warnings.warn(doubt, stacklevel=1)


def _gtest(tests: Sequence[TestCase], source_name: str, options: Options) -> Content:
    from nnspec.formats import gtest

    return gtest.render(tests, source_name, allowed_errors, options.tosa_version)


def _gtest_support() -> Members:
    from nnspec.formats import gtest

    return gtest.support_files()


def _html(tests: Sequence[TestCase], source_name: str, options: Options) -> Content:
    from nnspec.diagnose import page
    from nnspec.formats import html

    return html.render(source_name, page.entries(tests, options.seed))


def _tosa(test: TestCase, options: Options) -> Members:
    from nnspec.formats import tosa

    return tosa.folder_files(test, coarse_allowed_errors, options.tosa_version)


def _tosa_twin(test: TestCase, strict: Members) -> Members:
    from nnspec.formats.tosa.writing import writer

    return writer.with_tolerance_of(test, list(strict), coarse_allowed_errors)


def _mlir(test: TestCase, options: Options) -> Members:
    from nnspec.formats.mlir import writer

    return [("test.mlir", writer.render(test, options.tosa_version))]


def _tflite(test: TestCase, options: Options) -> Members:
    from nnspec.formats.tflite import folder

    return folder.members(test)


TARGETS: dict[str, FileTarget | FolderTarget] = {
    "vts": FileTarget(OperatorSet.NNAPI, ".example.cpp", _vts),
    "tosa": FolderTarget(
        _tosa,
        holds_negative_tests=True,
        own_files=r"(input|expected)-[0-9]+\.npy|test\.json",
        when_left_out={"test.json": f"test.json is left out, as the graph has over {MOST_IN_TEXT >> 20} MiB"},
        render_twin=_tosa_twin,
    ),
    "mlir": FolderTarget(_mlir, holds_negative_tests=False),
    "gtest": FileTarget(OperatorSet.TOSA, ".test.cpp", _gtest, _gtest_support),
    "spec": FileTarget(OperatorSet.NNAPI, ".mod.py", _spec),
    "tflite": FolderTarget(
        _tflite, holds_negative_tests=False, own_files=r"(input|expected)-[0-9]+\.npy", operator_set=OperatorSet.NNAPI
    ),
    "html": FileTarget(None, ".html", _html),
}
