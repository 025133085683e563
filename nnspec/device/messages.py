"""What a device prints: a bounded copy of it, the line that says why a test failed, and that line's signature."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

_KEPT_AT_EACH_END = 1 << 18
_LONGEST_LINE = 400
_LINES_OF_A_CAUSE = 4

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_LABELLED_ERROR = re.compile(r"(?i)(^|[:\]] *|^\[)(fatal |llvm )?error\b *[:\[\]]")
_SIGN_OF_ERROR = re.compile(
    r"(?i)(?<!\b0 )(?<!\bno )error|assert|fatal|abort|panic|exception|(?<!\b0 )fail|invalid|cannot"
    r"|unsupported|not (currently )?supported|can't|could not|couldn't|didn't|unable|only.*support"
    r"|, requires |was not true| != "
)
_CHATTER = re.compile(r"(?i)^\W*(info|debug|verbose|warning|note)\b|: (warning|note|remark):|^reason:|\bignored\b")
"""Lines that only inform or warn. Vela follows a warning with a line that gives its reason."""
_PLACE = re.compile(r"^\S+:[0-9]+(:[0-9]+)?: *")
_INCIDENTAL = [
    (re.compile(r"""(?<![\w>)\]])[\w.~%+@:-]*[/\\][^\s:'",;)]+"""), "PATH"),
    (re.compile(r"%\w+(:[0-9]+)? = .*"), ""),
    (re.compile(r"\b(tensor|memref|vector)<[^<>]*>"), r"\1"),
    (re.compile(r"(?i)\b0x[0-9a-f]+\b|(?<![a-z0-9.])[-+]?[0-9][0-9x]*(\.[0-9]+)?(e[-+]?[0-9]+)?"), "N"),
    (re.compile(r"N([, ]+N)*,?(?!\w)"), "N"),
    (re.compile(r"\s+"), " "),
]
"""Paths, quoted lines of a compiler's IR, shapes and numbers, which differ between failures of one cause."""


class Transcript:
    """The start and the end of what a device prints. It takes no more memory however long the device goes on."""

    def __init__(self, kept_at_each_end: int = _KEPT_AT_EACH_END) -> None:
        self._most, self._start, self._end, self._dropped = kept_at_each_end, b"", b"", 0

    def add(self, chunk: bytes) -> None:
        room = self._most - len(self._start)
        self._start, end = self._start + chunk[:room], self._end + chunk[room:]
        self._end = end[-self._most :]
        self._dropped += len(end) - len(self._end)

    def __str__(self) -> str:
        gap = f"\n[{self._dropped:,} bytes are left out]\n".encode() if self._dropped else b""
        return (self._start + gap + self._end).decode(errors="replace")


def abridged(messages: str, kept_at_each_end: int) -> str:
    transcript = Transcript(kept_at_each_end)
    transcript.add(messages.encode(errors="replace"))
    return str(transcript)


def error_line(messages: str, exception: str = "") -> str:
    """The first line that is labelled as an error, or else the exception, or else the likeliest line."""
    lines, raised = list(_lines(messages)), [line for line, _ in _lines(exception) if line]
    worded = [line for line, _ in lines if re.search(r"[^\W\d_]{2}", line) and not _CHATTER.search(line)]
    candidates = (
        [line for line in worded if _LABELLED_ERROR.search(line)],
        [line for line in raised if _LABELLED_ERROR.search(line)],
        raised,
        [line for line, ends_traceback in reversed(lines) if ends_traceback],
        [line for line in worded if _SIGN_OF_ERROR.search(line)],
        worded[-1:],
    )
    line = next((found[0] for found in candidates if found), "")
    if line.endswith(":"):  # it only announces the cause
        source = raised if line in raised else worded
        line = " ".join(source[source.index(line) :][:_LINES_OF_A_CAUSE]) if line in source else line
    line = _PLACE.sub("", line)
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..."


def _lines(messages: str) -> Iterator[tuple[str, bool]]:
    """Each line that is no frame of a Python traceback, and whether it names that traceback's exception."""
    in_traceback = False
    for line in _COLOUR.sub("", messages).splitlines():
        if line.startswith("Traceback (most recent call last)"):
            in_traceback = True
        elif not (in_traceback and line.startswith(" ")):
            yield line.strip()[: 2 * _LONGEST_LINE], in_traceback
            in_traceback = False


def signature(line: str, names: Iterable[str] = ()) -> str:
    """An error line without its numbers and paths, and without the `names` of the test and its tensors."""
    for name in sorted((name for name in names if name and name in line), key=len, reverse=True):
        is_word = name.isalpha()  # a tensor called "input" is not meant wherever that word is
        pattern = rf"(?<=['\"`]){name}(?=['\"`])" if is_word else rf"(?<!\w){re.escape(name)}(?!\w)"
        line = re.sub(pattern, "NAME", line)
    for incidental, stand_in in _INCIDENTAL:
        line = incidental.sub(stand_in, line)
    return line.strip()
