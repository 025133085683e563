"""NNAPI test specs: Python scripts, which are parsed and run here as data, never by Python itself."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from nnspec.formats.spec import evaluator, vocabulary
from nnspec.formats.spec.evaluator.program import Imports, Program
from nnspec.formats.spec.sandbox import builtins
from nnspec.formats.spec.sandbox.meter import Meter
from nnspec.formats.spec.syntax.tree import Script
from nnspec.formats.spec.vocabulary import expansion, session
from nnspec.model.errors import Location
from nnspec.model.testcase import TestCase

_VERSION_IN_PATH = re.compile(r"/V\d_\d/|AIDL_V\d+")


def read(text: str, path: Path, modules: Sequence[Path] = ()) -> list[TestCase]:
    """The tests of a spec. `modules` are the folders that it may import from."""
    state = session.Session(version_of(path))
    words = vocabulary.CLASSES | {"Configuration": state.configuration}
    script = Script(text, path)
    program = Program(
        script, builtins.names(*vocabulary.CLASSES.values()) | words, Meter(script), Imports(modules, words)
    )
    with evaluator.running(program), session.opened(state):
        program.run()
        return expansion.tests_of(state, path.name.partition(".")[0], Location(path))


def version_of(path: Path) -> str | None:
    """The NNAPI version that a path names, if it names just one. Links are not followed, as in AOSP."""
    found: list[str] = _VERSION_IN_PATH.findall(os.path.abspath(path).replace(os.sep, "/"))  # noqa: PTH100
    return found[0].strip("/") if len(found) == 1 else None
