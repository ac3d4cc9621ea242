"""Handling of standard streams that are closed, full or broken."""

import errno
import io
import os
import sys
from contextlib import suppress
from typing import Any, NoReturn


class _ClosedStream(io.RawIOBase):
    def __init__(self, name: str) -> None:
        self.name = name

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def readinto(self, _: Any) -> NoReturn:
        raise OSError(errno.EBADF, "it is closed", self.name)

    write = readinto


def replace_closed_streams() -> None:
    """Replace closed standard streams, which Python sets to None, so that using stdin or stdout raises OSError."""
    # Each open occupies the lowest free descriptor, which would otherwise go to the next file that a command opens.
    if sys.stdin is None:
        os.open(os.devnull, os.O_WRONLY)
        sys.stdin = io.TextIOWrapper(io.BufferedReader(_ClosedStream("standard input")), "utf-8")
    if sys.stdout is None:
        os.open(os.devnull, os.O_RDONLY)
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(_ClosedStream("standard output")), "utf-8")
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115


def flush_or_close_stdout() -> None:
    """Flush standard output. On failure close it, so that Python does not retry and print an error at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        with suppress(OSError):
            sys.stdout.close()
