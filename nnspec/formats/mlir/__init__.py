"""TOSA graphs as text of MLIR's TOSA dialect."""

import re

BYTECODE = b"ML\xefR"
BYTECODE_ADVICE = "MLIR bytecode; print it as text with `tosa-opt FILE -o FILE.mlir`"

_OPENING = re.compile(rb'^[ \t]*(module\b[^\n=]{0,200}\{|"?(func\.func|builtin\.module)\b)', re.MULTILINE)
_OPENING_BYTES = 1 << 16


def is_text(name: str, content: bytes) -> bool:
    """Whether a file is MLIR text, by its name or by a line that begins a module or a function."""
    if content.startswith(BYTECODE) or b"\0" in content[:8] or name.endswith(".py"):
        return False
    return name.endswith(".mlir") or bool(_OPENING.search(content[:_OPENING_BYTES].removeprefix(b"\xef\xbb\xbf")))
