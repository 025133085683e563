"""The formats that nnspec reads: how each is recognised, found and read. A reader loads when it is first used."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from nnspec.formats import files, mlir
from nnspec.model.errors import InvalidError, Location
from nnspec.model.testcase import TestCase

DESCRIPTION = "desc.json"

_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_OPENING_BYTES = 1 << 16
_JSON5_START = re.compile(r"\s*(\{|//|/\*)")
_DESCRIPTION_KEY = re.compile(r'[{,]\s*"(tosa_file|ifm_name|ofm_name)"\s*:')
_LITERT_KEY = re.compile(r'[{,]\s*"tflite_file"\s*:')
_SPEC_WORD = re.compile(rb"Model|Example|import|Input|Output|Parameter")


class Reach(NamedTuple):
    """The other files that reading one may open."""

    root: Path | None = None
    """The folder that the user named. A test's paths may lead anywhere inside it."""
    modules: tuple[Path, ...] = ()
    """The folders that a spec may import from."""


_NOWHERE = Reach()


@dataclass
class Sample:
    """A file, or a text that stands for one, as a reader gets it."""

    path: Path
    content: bytes
    opening: str
    """The start of the file as text; empty for a binary."""
    reach: Reach

    @classmethod
    def of(cls, path: Path, content: bytes, reach: Reach) -> Sample:
        is_binary = b"\0" in content[:8] and not files.is_wide_text(content)
        opening = "" if is_binary else content[:_OPENING_BYTES].decode(json.detect_encoding(content), "replace")
        return cls(path, content, opening, reach)

    @property
    def identifier(self) -> bytes:
        """The four letters with which a flatbuffer names its schema."""
        return b"" if self.opening else self.content[4:8]

    def taken(self) -> bytes:
        """The content, for a reader that is done with it once it is text. A large file is then not held twice."""
        content, self.content = self.content, b""
        return content


class Reader(NamedTuple):
    noun: str
    claims: Callable[[Sample], object]
    read: Callable[[Sample], list[TestCase]]
    searched: str | None = None
    """The names that a search of a folder finds: a whole name, or `*` and an ending."""
    ending: str | None = None
    """A source of this ending is named by all that comes before it. Others are named up to their first dot."""

    def finds(self, name: str) -> bool:
        pattern = self.searched or ""
        return name.endswith(pattern[1:]) if pattern.startswith("*") else name == pattern


def _is_spec(sample: Sample) -> bool:
    if _looks_like(sample) or (sample.content and not sample.opening):
        return False
    return (
        sample.path.name.endswith(".py")
        or sample.content.startswith(_UTF16_MARKS)
        or bool(_SPEC_WORD.search(sample.content))
    )


def _spec(sample: Sample) -> list[TestCase]:
    from nnspec.formats import spec

    return spec.read(files.decode_python(sample.taken(), sample.path), sample.path, sample.reach.modules)


def _is_tosa_graph(sample: Sample) -> bool:
    if sample.opening:
        return bool(_JSON5_START.match(sample.opening) and not _looks_like(sample))
    if sample.identifier.isalnum():
        return sample.identifier == b"TOSA"
    from nnspec.formats.tosa.reading import decoder

    return decoder.is_unmarked(sample.content)


def _tosa_graph(sample: Sample) -> list[TestCase]:
    from nnspec.formats import tosa

    return [tosa.read_graph(sample.content, sample.path)]


def _is_mlir(sample: Sample) -> bool:
    return mlir.is_text(sample.path.name, sample.content) and not _looks_like(sample)


def _mlir(sample: Sample) -> list[TestCase]:
    from nnspec.formats.mlir import reader

    return reader.read_tests(sample.content, sample.path)


def _is_tosa_test(sample: Sample) -> bool:
    return bool(_JSON5_START.match(sample.opening) and _DESCRIPTION_KEY.search(sample.opening))


def _tosa_test(sample: Sample) -> list[TestCase]:
    from nnspec.formats import tosa

    return [tosa.read_folder(sample.path, sample.reach.root)]


def _tflite(sample: Sample) -> list[TestCase]:
    from nnspec.formats.tflite import reader

    return reader.read(sample.content, sample.path)


def _is_litert_test(sample: Sample) -> bool:
    return bool(_JSON5_START.match(sample.opening) and _LITERT_KEY.search(sample.opening))


def _litert_test(sample: Sample) -> list[TestCase]:
    from nnspec.formats.tflite import folder

    return [folder.read(sample.path, sample.reach.root)]


READERS = (
    Reader("LiteRT model", lambda sample: sample.identifier == b"TFL3", _tflite, ending=".tflite"),
    Reader("LiteRT test", _is_litert_test, _litert_test, searched=DESCRIPTION),
    Reader("TOSA test", _is_tosa_test, _tosa_test, searched=DESCRIPTION),
    Reader("module of MLIR", _is_mlir, _mlir, ending=".mlir"),
    Reader("TOSA graph", _is_tosa_graph, _tosa_graph),
    Reader("spec", _is_spec, _spec, searched="*.mod.py"),
)
"""The first reader that claims a file reads it."""

_OTHER_FORMATS = {
    rb"\x93NUMPY": "a .npy array; give values with --input",
    rb"PK\x03\x04": "a zip archive, such as a .npz file or a PyTorch model",
    rb"\x1f\x8b|\xfd7zXZ|BZh[1-9]1AY|\x28\xb5\x2f\xfd|.{257}ustar[ \0]": "an archive; unpack it first",
    rb"\x08[\x01-\x0f][\x12\x1a\x3a]": "an ONNX model",
    rb"\x89HDF": "an HDF5 file, such as a Keras model",
    mlir.BYTECODE: mlir.BYTECODE_ADVICE,
    rb"\x7fELF": "a program or a library",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "a picture",
    rb"%PDF-": "a PDF document",
    rb"(?i:\s*<(!doctype|html|\?xml))": "an HTML or XML page",
    rb"// Generated from [^\n]*\n// DO NOT EDIT": "generated C++; name the source that it was made from",
}


def read(path: Path, content: bytes, reach: Reach = _NOWHERE) -> list[TestCase]:
    sample = Sample.of(path, content, reach)
    del content
    for reader in READERS:
        if reader.claims(sample):
            return reader.read(sample)
    *others, last = (f"a {reader.noun}" for reader in reversed(READERS))
    raise InvalidError(f"not {', '.join(others)} or {last}: it looks like {_appearance(sample)}", Location(path))


def _looks_like(sample: Sample) -> str | None:
    head = sample.content[:512]
    return next((noun for magic, noun in _OTHER_FORMATS.items() if re.match(magic, head, re.DOTALL)), None)


def _appearance(sample: Sample) -> str:
    if known := _looks_like(sample):
        return known
    if sample.identifier.isalnum():
        return f'a flatbuffer with the identifier "{sample.identifier.decode()}"'
    if sample.opening.lstrip().startswith("["):
        return "a JSON array; give values with --input"
    if sample.opening:
        return "other text" if "\0" not in sample.opening else "text that is not UTF-8; save the file as UTF-8"
    return 'a binary file without the identifier "TOSA" or "TFL3"' if sample.content else "an empty file"
