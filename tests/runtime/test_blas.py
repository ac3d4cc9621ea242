"""BLAS uses one thread inside `serial_blas`, and its previous thread count afterwards."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import scipy.linalg  # noqa: F401  It loads a second BLAS.
from threadpoolctl import threadpool_info, threadpool_limits

from optiboost.runtime import blas
from optiboost.runtime.threads import map_on_threads


def get_blas_thread_counts():
    return {library_info["num_threads"] for library_info in threadpool_info() if library_info["user_api"] == "blas"}


def test_serial_blas_restores_user_limit():
    def get_counts_in_context(_):
        with blas.serial_blas:
            return get_blas_thread_counts()

    with threadpool_limits(2, "blas"):
        initial_counts = get_blas_thread_counts()
        assert all(counts <= {1} for counts in map_on_threads(get_counts_in_context, range(4), 2))
        assert get_blas_thread_counts() == initial_counts


class FakeBlasLibrary:
    """MKL and OpenBLAS with OpenMP keep a limit for each thread; the others keep one for the process."""

    filepath = "library"

    def __init__(self, per_thread):
        self.state = threading.local() if per_thread else SimpleNamespace()

    def get_num_threads(self):
        return getattr(self.state, "count", 4)

    def set_num_threads(self, n_threads):
        self.state.count = n_threads


@pytest.mark.parametrize("per_thread", [True, False])
def test_overlapping_contexts_restore_thread_counts(monkeypatch, per_thread):
    library = FakeBlasLibrary(per_thread)
    serial_blas = blas._SerialBlas()
    monkeypatch.setattr(serial_blas, "_get_loaded_libraries", lambda: [library])
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:

        def get_counts_after(thread, step):
            thread.submit(step).result()
            return [executor.submit(library.get_num_threads).result() for executor in (first, second)]

        assert get_counts_after(first, serial_blas.__enter__)[0] == 1
        assert get_counts_after(second, serial_blas.__enter__) == [1, 1]
        assert get_counts_after(second, serial_blas.__enter__) == [1, 1]
        assert get_counts_after(second, serial_blas.__exit__) == [1, 1]
        assert get_counts_after(first, serial_blas.__exit__) == [4 if per_thread else 1, 1]
        assert get_counts_after(second, serial_blas.__exit__) == [4, 4]
