"""What commands and workers share: each runs in a process group of its own, and prints into a pipe."""

from __future__ import annotations

import os
import signal
from contextlib import suppress

from nnspec.device.messages import Transcript
from nnspec.model.errors import require

_CHUNK = 1 << 16
_CHUNKS_IN_A_PIPE = 17


def require_process_groups() -> None:
    """Without them, a timeout could not end all that a device has started."""
    advice = "use WSL, or give the library's `test` a function"
    require(hasattr(os, "killpg"), f"a device that is a process of its own needs Linux or macOS; on Windows, {advice}")


def end_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def read_available(pipe: int, transcript: Transcript) -> bool:
    """Take what is in a pipe that does not block. Returns False once every writer has closed it."""
    with suppress(BlockingIOError):
        for _ in range(_CHUNKS_IN_A_PIPE):
            if not (chunk := os.read(pipe, _CHUNK)):
                return False
            transcript.add(chunk)
    return True


def how_it_ended(status: int) -> str:
    return f"died of a signal: {signal.strsignal(-status)}" if status < 0 else f"exited with status {status}"


def past(timeout: float) -> str:
    return f"passed its timeout of {timeout:g} s"
