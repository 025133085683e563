"""Failures and reduced tests as folders that are ready to attach to a bug report.

Each folder has a record of who wrote it and what its files held. A later run replaces or deletes a folder only if the
record says that it is that command's own, for the same test and device, and that nobody has edited it.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
import sys
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from nnspec.conversion import device_formats
from nnspec.conversion.device_formats import as_bytes
from nnspec.conversion.outputs import REPEAT, Destination, PendingOutput, Piece, Workspace
from nnspec.device.tester import Tester
from nnspec.device.verdicts import Trial, run_of, with_run
from nnspec.formats import arrays, files
from nnspec.judge.outcome import Outcome
from nnspec.model import limits
from nnspec.model.errors import Error, InvalidError, Location, OutputError
from nnspec.model.testcase import TestCase, Tolerance

RECORD, MESSAGES = "failure.json", "messages.txt"

_OF_A_COMMAND = re.compile(
    r"(input|expected|result)-[0-9]+\.(npy|bin)|(test|reduced)\..*|desc\.json|messages\.txt|trace"
)


@dataclass(frozen=True)
class Keeper:
    """Drafts folders, in any process."""

    tester: Tester
    written_by: str
    """The command: `test` or `reduce`."""
    arguments: Sequence[str]
    """The options of `nnspec test` that describe the device and its terms."""

    def drafted(self, trial: Trial, workspace: Workspace, more: Mapping[str, files.Content] | None = None) -> Piece:
        outcome, own = trial.outcome, trial.outcome.source.parent
        if (
            os.path.lexists(own / RECORD)
            and own.resolve().parent == workspace.out.resolve()
            and self.written_by == "test"
        ):
            return Piece([self.placed(outcome, own)])  # a failure that is being repeated
        try:
            members = {name: as_bytes(content) for name, content in {**(more or {}), **self._evidence(trial)}.items()}
            record = f"{json.dumps(self._record(trial, members), indent=2)}\n".encode()
            return Piece([outcome], workspace.folder(outcome.name, {RECORD: record, **members}.items()))
        except Error as error:
            return Piece([outcome.unpublished(error)])

    def placed(self, outcome: Outcome, folder: Path) -> Outcome:
        """The outcome of a failure that is kept in this folder."""
        place = folder.absolute() if str(folder).startswith("-") else folder
        source = place / device_formats.FORMATS[run_of(outcome).format].source_file
        command = self._command(shlex.quote(str(source)), shlex.quote(str(place.parent)))
        return with_run(outcome, folder=str(folder), command=command)

    def identity(self, outcome: Outcome) -> dict[str, Any]:
        """The fields of a record that say whose folder it is."""
        info = self.tester.device.info
        return {
            "written_by": self.written_by,
            "test": outcome.name,
            "source": os.path.abspath(outcome.source),  # noqa: PTH100 - no file is touched
            "device_kind": info.kind,
            "device_options": dict(info.options),
        }

    def _command(self, source: str, out: str) -> str:
        nnspec = shlex.join([sys.executable, "-m", "nnspec", "test"])
        return f"cd {shlex.quote(str(Path.cwd()))} && {nnspec} {source} {shlex.join(self.arguments)} -o {out}"

    def _evidence(self, trial: Trial) -> device_formats.Files:
        tester, ran, format = self.tester, trial.ran, device_formats.FORMATS[trial.run.format]
        assert ran
        numbers = ran.output_numbers or range(len(ran.graph.outputs))
        found: device_formats.Files = {
            f"result-{numbers[at]}.npy": arrays.to_npy(values, ran.graph.outputs[at].dtype)
            for at, values in trial.results.items()
        }
        command = self._command(f'"$here/{format.source_file}"', '"$(dirname "$here")"')
        found[MESSAGES] = [trial.messages]
        found[REPEAT] = os.fsencode(f'#!/bin/sh\nhere=$(CDPATH= cd -- "$(dirname "$0")" && pwd)\n{command}\n')
        if not tester.device.info.format:  # a function got the test as it was loaded
            written, outcome = format.prepared(ran, tester.options)
            if not (ran := written):
                raise outcome.error or InvalidError("it cannot be written")
        return found | format.files(ran, tester.options, tester.raw_inputs)

    def _record(self, trial: Trial, members: Mapping[str, bytes]) -> dict[str, Any]:
        info, ran = self.tester.device.info, trial.ran
        assert ran
        return {
            "device": info.name,
            "device_version": info.version,
            **self.identity(trial.outcome),
            "format": trial.run.format,
            "status": trial.outcome.status,
            "reason": trial.outcome.reason,
            "arguments": list(self.arguments),
            "float_tolerance": ran.tolerance,
            "ignored_outputs": sorted(ran.ignored),
            "files": {name: hashlib.sha256(content).hexdigest() for name, content in members.items()},
        }


class KeptFolders:
    """The folders in one output folder. Only the main process publishes and withdraws them."""

    def __init__(self, keeper: Keeper, destination: Destination) -> None:
        self._keeper, self._destination, self._out = keeper, destination, destination.workspace.out
        self._written = Counter[Path]()

    def publish(self, piece: Piece) -> list[Outcome]:
        if not isinstance(draft := piece.draft, PendingOutput):
            return piece.outcomes
        [outcome] = piece.outcomes
        try:
            with files.writing(draft.target):
                self._written[outcome.source] += sum((draft.hidden / name).stat().st_size for name in draft.members)
            limits.check("output_size", self._written[outcome.source], "what is kept of this source")
            folder = self.place_for(outcome)
            self._remove_own(folder, outcome)
            self._destination.move(draft._replace(target=folder), str(outcome.source))
        except Error as error:
            self._destination.discard(draft)
            return [outcome.unpublished(error)]
        return [self._keeper.placed(outcome, folder)]

    def withdraw(self, outcome: Outcome) -> None:
        """Delete the kept failure of a test that now passes."""
        for folder in self._earlier.get(files.safe_name(outcome.name), ()):
            with suppress(OutputError):
                self._remove_own(folder, outcome)

    def place_for(self, outcome: Outcome) -> Path:
        """The test's earlier folder, or else `DIR/<test>`. If another failure has that, `DIR/<test>~2` and so on."""
        name = files.safe_name(outcome.name)
        for folder in self._earlier.get(name, ()):
            if self._own_files(folder, outcome):
                return folder
        for number in count(1):
            folder = self._out / (name if number == 1 else f"{name}~{number}")
            with files.writing(folder):
                names = files.names_in(folder) if os.path.lexists(folder) else []
            if REPEAT in names or RECORD in names:
                if record_in(folder).get("written_by") in (None, self._keeper.written_by):
                    continue
            elif not any(map(_OF_A_COMMAND.fullmatch, names)):
                return folder
            raise OutputError("it holds what another command wrote; choose another folder with -o", Location(folder))
        raise AssertionError

    @cached_property
    def _earlier(self) -> dict[str, list[Path]]:
        """The folders that were there before this run, by their names with and without a number."""
        found = defaultdict(list)
        for name in sorted(files.names_in(self._out)):
            for stem in {name, re.sub(r"~[0-9]+$", "", name)}:
                found[stem].append(self._out / name)
        return found

    def _own_files(self, folder: Path, outcome: Outcome) -> list[Path]:
        """The files of a folder that this command wrote for this test, unless one has been edited or is a source."""
        record = record_in(folder)
        digests = record.get("files")
        if not isinstance(digests, dict) or not self._keeper.identity(outcome).items() <= record.items():
            return []
        present = [folder / name for name in files.names_in(folder) if name in digests]
        with suppress(OSError):
            if all(hashlib.sha256(path.read_bytes()).hexdigest() == digests[path.name] for path in present):
                return [] if any(map(self._destination.is_protected, present)) else [*present, folder / RECORD]
        return []

    def _remove_own(self, folder: Path, outcome: Outcome) -> None:
        if own := self._own_files(folder, outcome):
            with files.writing(folder):
                for path in own:
                    path.unlink()
            with suppress(OSError):  # the user keeps something there
                folder.rmdir()


def record_in(folder: Path) -> dict[str, Any]:
    """The record of a kept folder. It is empty if there is none that can be read."""
    with suppress(Error, ValueError, RecursionError):
        if isinstance(record := json.loads(files.read_bytes(folder / RECORD)), dict):
            return record
    return {}


def restored(test: TestCase) -> TestCase:
    """A test from a kept folder, on the terms on which it failed. Its format's own files do not hold those."""
    if not os.path.lexists(test.source.with_name(RECORD)):
        return test
    record = record_in(test.source.parent)
    format = device_formats.FORMATS.get(str(record.get("format")))
    if not format or test.source.name != format.source_file:
        return test
    try:
        if tolerance := record.get("float_tolerance"):
            test = test.with_tolerance(Tolerance(*map(float, tolerance)))
        return replace(test, ignored=test.ignored | frozenset(map(int, record.get("ignored_outputs", ()))))
    except (TypeError, ValueError):
        raise InvalidError("its terms are not numbers", Location(test.source.with_name(RECORD))) from None
