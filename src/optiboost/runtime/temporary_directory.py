"""A temporary directory for copies of the user's data."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

NO_SPACE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def create_temporary_directory() -> Iterator[Path]:
    """Create a private directory, and delete it with its contents when the `with` block exits.

    Yields
    ------
    Path

    Raises
    ------
    ValueError
        If the block runs out of disk space. The message names the temporary directory.
    """
    try:
        with tempfile.TemporaryDirectory(prefix="optiboost-") as directory:
            yield Path(directory)
    except OSError as error:
        if error.errno not in NO_SPACE_ERRNOS:
            raise
        reason = os.strerror(error.errno)
        raise ValueError(
            f"the temporary directory {tempfile.gettempdir()} has no space for a copy of the data ({reason}); "
            "free some space there, or set TMPDIR to another directory"
        ) from None
