"""Thread counts, and a parallel map with cancellation."""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from functools import cache, partial

import joblib

from optiboost.runtime.progress import ProgressMonitor


@cache  # joblib.cpu_count reads files, which takes longer than predicting a row.
def count_available_cores() -> int:
    """Count the cores that this process may use, given its CPU affinity and its container's quota."""
    return joblib.cpu_count()


def resolve_thread_count(n_jobs: int | None) -> int:
    """Convert `n_jobs` to a number of threads.

    Parameters
    ----------
    n_jobs : int or None
        None is every core available, within what `joblib.parallel_config` or a joblib worker allows.
        -1 is every core, -2 all but one, and so on.

    Returns
    -------
    int

    Examples
    --------
    >>> resolve_thread_count(3)
    3
    """
    if n_jobs is None:
        n_jobs = joblib.parallel.get_active_backend()[1]
    if n_jobs is None:
        limit = os.environ.get("OMP_NUM_THREADS", "")
        return max(1, min(count_available_cores(), int(limit))) if limit.isdecimal() else count_available_cores()
    return n_jobs if n_jobs > 0 else max(1, count_available_cores() + 1 + n_jobs)


def map_on_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], n_threads: int, monitor: ProgressMonitor | None = None
) -> list[Result]:
    """Call a function on each item. No thread outlives the call.

    Parameters
    ----------
    function : callable
    items : sequence
    n_threads : int
    monitor : ProgressMonitor, optional
        An exception or KeyboardInterrupt cancels it, which stops the other calls.

    Returns
    -------
    list
        The results, in order.

    Examples
    --------
    >>> map_on_threads(abs, [-1, 2, -3], n_threads=2)
    [1, 2, 3]
    """
    if n_threads <= 1 or len(items) <= 1:
        return [function(item) for item in items]
    # scikit-learn's configuration is thread-local. Unless scikit-learn is imported, it cannot have been changed.
    sklearn = sys.modules.get("sklearn")
    initializer = partial(sklearn.set_config, **sklearn.get_config()) if sklearn else None
    pool = ThreadPoolExecutor(min(n_threads, len(items)), "optiboost", initializer)
    try:
        futures = [pool.submit(function, item) for item in items]
        if any(future.exception() for future in wait(futures, return_when=FIRST_EXCEPTION).done):
            _cancel_tasks(pool, monitor)
            errors = [error for future in futures if not future.cancelled() and (error := future.exception())]
            # The first error made the other calls raise CancelledError.
            raise min(errors, key=lambda error: isinstance(error, CancelledError))
    except BaseException:
        _cancel_tasks(pool, monitor)
        raise
    pool.shutdown()
    return [future.result() for future in futures]


def _cancel_tasks(pool: ThreadPoolExecutor, monitor: ProgressMonitor | None) -> None:
    if monitor is not None:
        monitor.cancelled = True
    pool.shutdown(cancel_futures=True)
