"""Outputs are drafted out of sight and then moved into place, so each appears whole, and none replaces another."""

from __future__ import annotations

import itertools
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from nnspec.analysis.outcome import Outcome
from nnspec.formats import files
from nnspec.formats.sources import Source
from nnspec.model.errors import Location, OutputError

_draft_numbers = itertools.count()


class PendingOutput(NamedTuple):
    target: Path
    hidden: Path
    members: tuple[str, ...] = ()
    """A folder's files, the last of which says that the folder is complete."""


class Piece(NamedTuple):
    """Some tests' outcomes, and the output that they share."""

    outcomes: list[Outcome]
    draft: PendingOutput | None = None


@dataclass(frozen=True)
class Workspace:
    """Where any process may draft outputs for the folder `out`."""

    out: Path
    root: Path

    def file(self, folder: Path, name: str, content: files.Content) -> PendingOutput:
        draft = self._draft(self.out / folder / files.safe_name(name))
        with files.writing(draft.target):
            self.root.mkdir(parents=True, exist_ok=True)
            files.write_directly(draft.hidden, content)
        return draft

    def folder(self, name: str, members: Iterable[tuple[str, files.Content]]) -> PendingOutput:
        draft, names = self._draft(self.out / files.safe_name(name)), []
        with files.writing(draft.target):
            draft.hidden.mkdir(parents=True)
            for member, content in members:
                if "/" in member:
                    (draft.hidden / member).parent.mkdir(parents=True, exist_ok=True)
                files.write_directly(draft.hidden / member, content)
                names.append(member)
        return draft._replace(members=tuple(names))

    def _draft(self, target: Path) -> PendingOutput:
        return PendingOutput(target, self.root / f"{os.getpid()}-{next(_draft_numbers)}")


class Destination:
    """The output folder of one call. Only the main process publishes, in the sources' order."""

    def __init__(self, out: Path, sources: Iterable[Source], inputs: Iterable[Path] = ()) -> None:
        self.workspace = Workspace(out, out / f".nnspec-{os.urandom(6).hex()}")
        self._sources, self._inputs = list(sources), list(inputs)
        self._writers: dict[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.workspace.root, ignore_errors=True)

    @property
    def published(self) -> int:
        return len(self._writers)

    def publish(self, piece: Piece) -> list[Outcome]:
        """Move the piece's output into place. Its outcomes are failures if that cannot be done."""
        outcomes, draft = piece
        if draft is None:
            return outcomes
        try:
            self.move(draft, str(outcomes[0].source))
        except OutputError as error:
            return [outcome.failed(error) for outcome in outcomes]
        return outcomes

    def move(self, draft: PendingOutput, writer: str) -> None:
        key = os.path.normcase(draft.target)
        if key in self._writers:
            problem = f"{writer} would overwrite what {self._writers[key]} wrote here; rename one, or use -k"
            raise OutputError(problem, Location(draft.target))
        with files.writing(draft.target):
            if draft.members and draft.target.exists():
                self._merge(draft)
            else:
                self.require_expendable(draft.target)
                draft.target.parent.mkdir(parents=True, exist_ok=True)
                if not (draft.hidden.is_dir() and draft.target.is_dir()):  # a test without outputs, run again
                    draft.hidden.replace(draft.target)
        self._writers[key] = writer

    def _merge(self, draft: PendingOutput) -> None:
        for member in draft.members:
            self.require_expendable(draft.target / member)
        (draft.target / draft.members[-1]).unlink(missing_ok=True)  # it is about to be untrue
        for member in draft.members:
            (draft.target / member).parent.mkdir(parents=True, exist_ok=True)
            (draft.hidden / member).replace(draft.target / member)

    def require_expendable(self, path: Path) -> None:
        if os.path.lexists(path) and not self._protected.isdisjoint((path.resolve(), path.parent.resolve())):
            raise OutputError("writing it would overwrite a source; choose another place", Location(path))

    @cached_property
    def _protected(self) -> set[Path]:
        own = (source.path.parent if source.is_test_folder else source.path for source in self._sources)
        return {path.resolve() for path in (*own, *self._inputs)}
