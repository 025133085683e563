"""Reading users' files within the limits, and writing ours whole or not at all."""

from __future__ import annotations

import errno
import importlib.util
import io
import json
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from nnspec.model import limits
from nnspec.model.errors import InvalidError, Location, OutputError

Content: TypeAlias = bytes | Iterable[str]
"""A file's bytes, or its text in pieces so that it never has to be in memory whole."""

# Patterns are compiled on first use, since most commands need none.
# The other surrogates stand for the bytes of a file's name.
_UNSAFE_IN_PATH = r'^\.|[\x00-\x1f/\\:*?"<>|%\ud800-\udc7f\udd00-\udfff]'
_WIDE_TEXT = rb"\xff\xfe|(\0\0)?\xfe\xff|\0{0,3}[{/]\0{1,3}[\s\x22'*/_a-z]\0"
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_COMMENT = r"(^|\s)#.*"
_BUFFER = 1 << 16
_discards: list[Callable[[], object]] = []


def read_bytes(path: Path) -> bytes:
    try:
        status = path.stat()
        limits.check("file_size", status.st_size, "the file's size", Location(path))
        if not stat.S_ISREG(status.st_mode):
            raise InvalidError("not a regular file", Location(path))
        with io.FileIO(path) as file:
            content = file.readall()
    except OSError as error:
        raise InvalidError(f"cannot read it: {error.strerror}", Location(path)) from None
    if content.startswith(_LFS_POINTER):
        raise InvalidError(
            "this is a Git LFS pointer, not the file itself; `git lfs pull` fetches that", Location(path)
        )
    return content


def decode(content: bytes, path: Path, encoding: str = "utf-8-sig") -> str:
    """Text without its byte-order mark, and with every line ending in a line feed."""
    with _decoding(path):
        text = content.decode(encoding)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def is_wide_text(content: bytes) -> bool:
    """Whether this starts as UTF-16 or UTF-32 does, with a byte-order mark or as JSON."""
    return bool(re.match(_WIDE_TEXT, content))


def decode_json(content: bytes, path: Path) -> str:
    return decode(content, path, json.detect_encoding(content))


def decode_python(content: bytes, path: Path) -> str:
    with _decoding(path):
        return importlib.util.decode_source(content)


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        place = Location(path, error.object.count(b"\n", 0, error.start) + 1)
        raise InvalidError(
            f"not {error.encoding.upper().removesuffix('-SIG')} text; save the file as UTF-8", place
        ) from None
    except (SyntaxError, LookupError, UnicodeError) as error:
        raise InvalidError(f"not text that Python reads ({error}); save the file as UTF-8", Location(path, 1)) from None


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)


def read_list(path: Path) -> list[str]:
    """A file with an entry on each line. `#` begins a comment."""
    return [entry for line in read_text(path).split("\n") if (entry := re.sub(_COMMENT, "", line).strip())]


def names_in(folder: Path) -> list[str]:
    """The names in a folder, or none if there is no such folder."""
    try:
        return os.listdir(folder)  # noqa: PTH208 - names, not paths
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise InvalidError(f"cannot read it: {error.strerror}", Location(folder)) from None


def safe_name(text: str) -> str:
    """Any text as one part of a path. Different texts stay different."""
    return re.sub(_UNSAFE_IN_PATH, lambda match: f"%{ord(match[0]):02X}", text) or "%"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Blame this output for what the system refuses."""
    try:
        yield
    except BrokenPipeError:
        raise  # nobody is listening any more, which ends the command quietly
    except OSError as error:
        raise OutputError(f"cannot write it: {error.strerror}", Location(path)) from None


def require_writable(path: Path) -> None:
    """Refuse now what `write` would refuse after a long run."""
    with writing(path):
        nearest = next(each for each in (path, *path.absolute().parents) if each.exists())
        if nearest.is_dir() == (nearest is path):
            raise OSError(0, os.strerror(errno.EISDIR if nearest is path else errno.ENOTDIR))
        if not os.access(nearest.resolve().parent if nearest.is_file() else nearest, os.W_OK):
            raise OSError(0, os.strerror(errno.EACCES))


def write_directly(path: Path | str, content: Content, written: int = 0) -> int:
    """Returns the count of bytes, with those that were already `written` for the same source."""
    most = limits.current().output_size
    with open(path, "wb", _BUFFER) as file:  # noqa: PTH123 - a Path is slow to make
        for piece in [content] if isinstance(content, bytes) else content:
            data = piece if isinstance(piece, bytes) else piece.encode(errors="backslashreplace")
            if (written := written + len(data)) > most:
                raise limits.exceeded("output_size", "what is written")
            file.write(data)
    return written


def write_folder(folder: Path, members: Mapping[str, Content]) -> None:
    """Write a folder that nobody reads until it is complete."""
    folder.mkdir(parents=True, exist_ok=True)
    written = 0
    for name, content in members.items():
        written = write_directly(folder / name, content, written)


def write(path: Path, content: Content) -> None:
    """The file appears whole or not at all. A link, or a device such as /dev/stdout, is written to and not replaced."""
    with writing(path):
        if path.exists() and not path.is_file():
            write_directly(path, content)
            return
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".nnspec-{os.getpid()}.partial")
        with discarding(lambda: partial.unlink(missing_ok=True)):
            write_directly(partial, content)
            partial.replace(target)


@contextmanager
def discarding(discard: Callable[[], object]) -> Iterator[None]:
    """`discard` removes what a block of code must not leave. It is called when the block ends, or by `discard_all`."""
    _discards.append(discard)
    try:
        yield
    finally:
        discard()
        _discards.remove(discard)


def discard_all() -> None:
    """Remove all drafts, for a process that is about to end in the middle of its work."""
    for discard in _discards[::-1]:
        with suppress(OSError):
            discard()
