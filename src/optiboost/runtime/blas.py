"""Access to BLAS and LAPACK. BLAS runs on one thread, because its floating-point sums depend on the thread count."""

import os
import sys
import threading

from threadpoolctl import LibController, ThreadpoolController

type _ThreadCounts = list[tuple[LibController, int]]


class _ThreadLimitStack(threading.local):
    """The thread-local BLAS thread counts to restore, one entry per context that this thread has entered."""

    def __init__(self) -> None:
        self.saved_counts: list[_ThreadCounts] = []


class _SerialBlas:
    """A reentrant, thread-safe context manager that limits BLAS to one thread.

    A thread-local limit is restored when its thread exits the context, and a process-wide limit when the last
    thread exits.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._libraries: list[LibController] = []
        self._n_modules = 0
        self._is_process_wide: dict[str, bool] = {}
        self._process_wide_counts: _ThreadCounts = []
        self._n_active_contexts = 0
        self._thread_state = _ThreadLimitStack()

    def __enter__(self) -> None:
        with self._lock:
            thread_counts: _ThreadCounts = []
            for library in self._get_loaded_libraries():
                n_threads = library.get_num_threads()
                if n_threads not in (None, 1):
                    to_restore = self._process_wide_counts if self._has_process_wide_limit(library) else thread_counts
                    to_restore.append((library, n_threads))
                    _set_thread_count(library, 1)
            self._thread_state.saved_counts.append(thread_counts)
            self._n_active_contexts += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            _restore_thread_counts(self._thread_state.saved_counts.pop())
            self._n_active_contexts -= 1
            if not self._n_active_contexts:
                _restore_thread_counts(self._process_wide_counts)

    def register_fork_handlers(self) -> None:
        """Prevent a forked child from inheriting a held lock or the active contexts of other threads."""

        def reset_in_child() -> None:
            self._n_active_contexts = len(self._thread_state.saved_counts)
            self._lock.release()

        lock = self._lock
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=reset_in_child)

    def _get_loaded_libraries(self) -> list[LibController]:
        if len(sys.modules) != self._n_modules:  # Scanning is slow, and only an import loads a new library.
            self._n_modules = len(sys.modules)
            self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        return self._libraries

    def _has_process_wide_limit(self, library: LibController) -> bool:
        """Probe whether one thread's limit applies to all. It depends on the build, the OS and threadpoolctl."""
        if library.filepath not in self._is_process_wide:
            probe_thread = threading.Thread(target=_set_thread_count, args=(library, 1))
            probe_thread.start()
            probe_thread.join()
            self._is_process_wide[library.filepath] = library.get_num_threads() == 1
        return self._is_process_wide[library.filepath]


def _set_thread_count(library: LibController, n_threads: int) -> None:
    # Newer threadpoolctl ignores all but OpenBLAS's controlling thread. The lock serialises callers, so clear it.
    clear_control = getattr(library, "clear_controlling_thread", lambda force: None)
    clear_control(force=True)
    library.set_num_threads(n_threads)
    clear_control(force=True)


def _restore_thread_counts(thread_counts: _ThreadCounts) -> None:
    while thread_counts:
        _set_thread_count(*thread_counts.pop())


serial_blas = _SerialBlas()

if hasattr(os, "register_at_fork"):
    serial_blas.register_fork_handlers()


def get_lapack_address(routine_name: str) -> int:
    """Return the address, for `ctypes`, of a routine such as "spotrf" in SciPy's Cython LAPACK interface."""
    from numba.extending import get_cython_function_address  # Numba is slow to import.

    return get_cython_function_address("scipy.linalg.cython_lapack", routine_name)
