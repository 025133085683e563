"""Outputs are drafted out of sight and then moved into place, so each appears whole, and none replaces another."""

from __future__ import annotations

import itertools
import os
import re
import shutil
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from nnspec.formats import files
from nnspec.formats.kinds import kind_of, require_kind
from nnspec.formats.sources import Source
from nnspec.judge.outcome import Outcome
from nnspec.model.errors import Error, Location, OutputError

REPEAT = "repeat.sh"
"""The file that marks a folder as one that `test` or `reduce` has kept. No other command writes into such a folder."""

_draft_numbers = itertools.count()


class PendingOutput(NamedTuple):
    target: Path
    hidden: Path
    members: tuple[str, ...] = ()
    """A folder's files, the last of which says that the folder is complete."""
    own_files: str = ""
    """A pattern for the files that the same command may have left in that folder. They are replaced as a whole."""


class Withdrawal(NamedTuple):
    """An earlier output that is no longer true."""

    target: Path
    own_files: str


class Piece(NamedTuple):
    """Some tests' outcomes, and the output that they share."""

    outcomes: list[Outcome]
    draft: PendingOutput | Withdrawal | None = None


@dataclass
class Workspace:
    """Where any process may draft outputs for the folder `out`."""

    out: Path
    root: Path
    written: int = 0
    """The bytes drafted for the source in hand."""

    def place_of(self, name: str) -> Path:
        """Where a test's folder is published."""
        return self.out / files.safe_name(name)

    def file(self, folder: Path, name: str, content: files.Content) -> PendingOutput:
        draft = self._draft(self.out / folder / files.safe_name(name))
        with files.writing(draft.target):
            self.root.mkdir(parents=True, exist_ok=True)
            self.written = files.write_directly(draft.hidden, content, self.written)
        return draft

    def folder(self, name: str, members: Iterable[tuple[str, files.Content]], own_files: str = "") -> PendingOutput:
        draft, names = self._draft(self.place_of(name)), []
        with files.writing(draft.target):
            draft.hidden.mkdir(parents=True)
            for member, content in members:
                if "/" in member:
                    (draft.hidden / member).parent.mkdir(parents=True, exist_ok=True)
                self.written = files.write_directly(f"{draft.hidden}/{member}", content, self.written)
                names.append(member)
        return draft._replace(members=tuple(names), own_files=own_files)

    def withdrawal(self, name: str, own_files: str) -> Withdrawal:
        return Withdrawal(self.place_of(name), own_files)

    def scratch(self) -> Path:
        """A path that nothing else uses, for a folder that is never published."""
        return self._draft(self.out).hidden.absolute()

    def _draft(self, target: Path) -> PendingOutput:
        return PendingOutput(target, self.root / f"{os.getpid()}-{next(_draft_numbers)}")


class Destination:
    """The output folder of one call. Only the main process publishes, in the sources' order."""

    def __init__(self, out: Path, sources: Iterable[Source], inputs: Iterable[Path] = ()) -> None:
        self.workspace = Workspace(out, out / f".nnspec-{os.urandom(6).hex()}")
        self._sources, self._inputs = list(sources), list(inputs)
        self._writers: dict[str, str] = {}
        self._is_new = not os.path.lexists(out)
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        self._exits.enter_context(files.discarding(self._discard))
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def _discard(self) -> None:
        shutil.rmtree(self.workspace.root, ignore_errors=True)
        if self._is_new:
            with suppress(OSError):  # it holds something
                self.workspace.out.rmdir()

    @property
    def published(self) -> int:
        return len(self._writers)

    def publish(self, piece: Piece) -> list[Outcome]:
        """Move the piece's output into place. Its outcomes are failures if that cannot be done."""
        outcomes, draft = piece
        if draft is None:
            return outcomes
        try:
            if isinstance(draft, Withdrawal):
                self._withdraw(draft)
            else:
                self.move(draft, str(outcomes[0].source))
        except Error as error:
            return [outcome.unpublished(error) for outcome in outcomes]
        return outcomes

    def move(self, draft: PendingOutput, writer: str) -> None:
        key = os.path.normcase(draft.target)
        if key in self._writers:
            problem = f"{writer} would overwrite what {self._writers[key]} wrote here; rename one, or use -k"
            raise OutputError(problem, Location(draft.target))
        with files.writing(draft.target):
            if (is_folder := draft.hidden.is_dir()) and draft.target.exists():
                self._merge(draft)
            else:
                self.require_expendable(draft.target)
                require_kind(draft.target, None if is_folder else kind_of(draft.hidden))
                draft.target.parent.mkdir(parents=True, exist_ok=True)
                draft.hidden.replace(draft.target)
        self._writers[key] = writer

    def discard(self, draft: PendingOutput) -> None:
        """Free the space of a folder's draft that is not to be published."""
        shutil.rmtree(draft.hidden, ignore_errors=True)

    def _merge(self, draft: PendingOutput) -> None:
        if os.path.lexists(draft.target / REPEAT):
            problem = "it holds a failure that `test` or `reduce` kept; choose another folder with -o"
            raise OutputError(problem, Location(draft.target))
        for member in draft.members:
            self.require_expendable(draft.target / member)
        for last in draft.members[-1:]:
            (draft.target / last).unlink(missing_ok=True)  # it is about to be untrue
        self._remove(draft.target, draft.own_files)
        for member in draft.members:
            (draft.target / member).parent.mkdir(parents=True, exist_ok=True)
            (draft.hidden / member).replace(draft.target / member)

    def _withdraw(self, earlier: Withdrawal) -> None:
        is_own = os.path.lexists(earlier.target) and not os.path.lexists(earlier.target / REPEAT)
        if is_own and os.path.normcase(earlier.target) not in self._writers:
            with files.writing(earlier.target):
                self._remove(earlier.target, earlier.own_files)
            with suppress(OSError):  # the user keeps something there
                earlier.target.rmdir()

    def _remove(self, folder: Path, own_files: str, below: str = "") -> None:
        """Delete what the pattern matches, in a folder and in those just below it. No link is followed."""
        for name in files.names_in(folder):
            path = folder / name
            if path.is_symlink() or not path.is_dir():
                if re.fullmatch(own_files, below + name) and not self.is_protected(path):
                    path.unlink()
            elif not below and f"{name}/" in own_files:
                self._remove(path, own_files, f"{name}/")
                with suppress(OSError):  # the user keeps something there
                    path.rmdir()

    def require_expendable(self, path: Path) -> None:
        if os.path.lexists(path) and self.is_protected(path):
            raise OutputError("writing it would overwrite a source; choose another place", Location(path))

    def is_protected(self, path: Path) -> bool:
        return not self._protected.isdisjoint((path.resolve(), path.parent.resolve()))

    @cached_property
    def _protected(self) -> set[Path]:
        own = (source.path.parent if source.is_test_folder else source.path for source in self._sources)
        return {path.resolve() for path in (*own, *self._inputs)}
