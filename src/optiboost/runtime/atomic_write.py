"""Atomic file replacement."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from optiboost.runtime.temporary_directory import NO_SPACE_ERRNOS

_MAX_SYMLINK_DEPTH = 40  # as in Linux


def resolve_file_descriptor(path: str | os.PathLike[str]) -> int | None:
    """Return the file descriptor that a path such as `/dev/stdout` or `/dev/fd/3` refers to, or None."""
    link = Path(path)
    for _ in range(_MAX_SYMLINK_DEPTH):
        if link.name.isdecimal() and os.path.realpath(link.parent) == os.path.realpath("/dev/fd"):
            return int(link.name)
        if not os.path.islink(link):
            break
        link = link.parent / link.readlink()
    return None


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Return whether `path` is a file descriptor, a pipe or a device, which is written in place and never replaced."""
    return resolve_file_descriptor(path) is not None or (os.path.exists(path) and not os.path.isfile(path))


@contextmanager
def open_atomic(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a binary file that atomically replaces `path` on success. On failure the existing file is unchanged.

    A symbolic link is followed. A stream (see `is_stream`) is written directly.
    """
    try:
        with _open_stream(path) if is_stream(path) else _open_temporary_file(path) as file:
            yield file
    except OSError as error:
        if error.errno in NO_SPACE_ERRNOS and error.filename is None:
            error.filename = os.fspath(path)
        raise


def _open_stream(path: str | os.PathLike[str]) -> BinaryIO:
    descriptor = resolve_file_descriptor(path)
    # Reopening a descriptor's file would truncate it, even if the shell opened it in append mode.
    return open(path, "wb") if descriptor is None else open(descriptor, "wb", closefd=False)


@contextmanager
def _open_temporary_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    target_path = Path(os.path.realpath(path))
    temporary_path = target_path.with_name(f".optiboost-{secrets.token_hex(8)}.tmp")
    try:
        with open(temporary_path, "xb", buffering=1 << 17) as file:
            target_exists = target_path.exists()
            if target_exists:
                shutil.copymode(target_path, temporary_path)
            yield file
            if target_exists:  # Without fsync, a power failure could lose both the old and the new content.
                file.flush()
                os.fsync(file.fileno())
        os.replace(temporary_path, target_path)
    except OSError as error:
        if error.filename == str(temporary_path):
            error.filename = os.fspath(path)
        raise
    finally:
        if os.path.exists(temporary_path):
            temporary_path.unlink()
