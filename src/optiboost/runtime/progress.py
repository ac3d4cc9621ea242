"""Progress reporting and cooperative cancellation."""

import sys
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any


class ProgressMonitor:
    """Updates a progress bar for a long-running task, and signals cancellation to it.

    Parameters
    ----------
    progress_bar : tqdm, optional

    Attributes
    ----------
    cancelled : bool
        If true, the next call to `advance` raises CancelledError.
    """

    def __init__(self, progress_bar: Any = None) -> None:
        self._progress_bar = progress_bar
        self._lock = threading.Lock()
        self.cancelled = False

    def advance(self, steps: float = 0) -> None:
        """Advance the progress bar by `steps`, or raise CancelledError if `cancelled` is set."""
        if self.cancelled:
            raise CancelledError
        if self._progress_bar is not None:
            with self._lock:
                self._progress_bar.update(steps)


@contextmanager
def track_progress(verbose: Any, total: float, description: str) -> Iterator[ProgressMonitor]:
    """Provide a progress monitor for the duration of a `with` block.

    Parameters
    ----------
    verbose : bool or "auto"
        Whether to show a bar. With "auto", one appears on a terminal or in a notebook after two seconds.
    total : float
        The total number of steps.
    description : str
        The progress bar's label.

    Yields
    ------
    ProgressMonitor
    """
    is_interactive = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (is_interactive if verbose == "auto" else verbose):
        yield ProgressMonitor()
        return
    from tqdm import tqdm

    delay = 2.0 if verbose == "auto" else 0.0
    bar_format = "{l_bar}{bar}| {elapsed}<{remaining}"
    with tqdm(
        total=total * (1 + 1e-9), desc=description, delay=delay, leave=not delay, bar_format=bar_format
    ) as progress_bar:
        yield ProgressMonitor(progress_bar)
