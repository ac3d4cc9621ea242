"""The arguments that all workflows share: a data file with its format, and callbacks for diagnostics and progress."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from optiboost.data.errors import format_count
from optiboost.runtime.chunks import make_chunk_slices
from optiboost.tables import Chunk, FileOptions, Layout, TrainingTable, read_chunks, read_training
from optiboost.tables.file_input import PathLike

_MAX_CHUNK_CELLS = 2**21


def _ignore_progress(title: str) -> AbstractContextManager[Callable[[int], object]]:
    return nullcontext(lambda n_rows: None)


def _log_diagnostic(message: str) -> None:
    logging.getLogger("optiboost").warning(message)


@dataclass(frozen=True)
class Monitor:
    """Callbacks for a workflow's diagnostics and progress.

    Parameters
    ----------
    log_diagnostic : callable, optional
        Called with each message about skipped rows, excluded columns or assumed formats. The default logs a
        warning to the logger "optiboost".
    track_progress : callable, optional
        Called with the title of each pass over a file. It returns a context manager whose value is called with
        the number of rows in each chunk. The default shows no progress.

    Attributes
    ----------
    log_diagnostic, track_progress : callable
        The callbacks.

    Examples
    --------
    >>> messages = []
    >>> monitor = Monitor(log_diagnostic=messages.append)
    """

    log_diagnostic: Callable[[str], object] = _log_diagnostic
    track_progress: Callable[[str], AbstractContextManager[Callable[[int], object]]] = _ignore_progress


DEFAULT_MONITOR = Monitor()


@dataclass(frozen=True)
class DataFile:
    """A table file with its format. Where no option is needed, the workflows also accept a plain path.

    Parameters
    ----------
    path : path
        The file, or "-" for standard input.
    options : FileOptions, optional
        The format of the file. By default it is detected.
    missing : sequence of str, default=()
        Additional markers of missing values.

    Examples
    --------
    >>> data = DataFile("sales.csv", FileOptions(separator=";"), missing=["unknown"])
    """

    path: PathLike
    options: FileOptions = field(default_factory=FileOptions)
    missing: Sequence[str] = ()


def to_data_file(data: DataFile | PathLike) -> DataFile:
    """Wrap a plain path."""
    return data if isinstance(data, DataFile) else DataFile(data)


def read_training_table(data: DataFile, target: str, monitor: Monitor, **arguments: Any) -> TrainingTable:
    """Call `read_training` with `arguments`, and log its diagnostics and the number of skipped rows."""
    table = read_training(data.path, target, data.options, missing=data.missing, **arguments)
    for message in table.notes:
        monitor.log_diagnostic(message)
    if table.skipped:
        monitor.log_diagnostic(f"skipped {format_count(table.skipped, 'row')} without a label")
    return table


def iter_file_chunks(
    data: DataFile, layout: Layout, monitor: Monitor, max_rows: int | None = None, **extra_columns: str | None
) -> Iterator[Chunk]:
    """Iterate over a file's chunks. The first is read eagerly, so an unreadable file fails before any other work.

    `max_rows` limits the chunk size, by default to `_MAX_CHUNK_CELLS` probabilities. `extra_columns` names the
    `identifier`, `target` and `group` columns.
    """
    blocks = read_chunks(
        data.path, layout, data.options, missing=data.missing, note=monitor.log_diagnostic, **extra_columns
    )
    first_block = next(blocks, None)
    if first_block is None:
        return iter(())
    chunk_size = max_rows or max(1, _MAX_CHUNK_CELLS // len(layout.labels))
    return (
        block.take(rows)
        for block in chain([first_block], blocks)
        for rows in make_chunk_slices(len(block), 1, chunk_size)
    )
