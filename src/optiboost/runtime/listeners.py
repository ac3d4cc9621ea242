"""Listeners for Numba's public compilation events."""

import gc
import os
import sys
import threading
from contextlib import suppress

from numba.core import event


class _CompilationListener(event.Listener):
    """Prints a one-time compilation notice to a terminal, and disables garbage collection while compiling."""

    def __init__(self) -> None:
        self._has_printed_notice = False
        self._gc_disabling_dispatcher = None

    def on_start(self, start_event: event.Event) -> None:
        dispatcher = start_event.data["dispatcher"]
        if not str(dispatcher.py_func.__module__).startswith("optiboost."):
            return
        if gc.isenabled():
            self._gc_disabling_dispatcher = dispatcher
            gc.disable()
        if not self._has_printed_notice and sys.stderr is not None and sys.stderr.isatty():
            self._has_printed_notice = True
            print(
                "optiboost: compiling for this CPU, which takes several seconds. The result is cached for later "
                "runs (set NUMBA_CACHE_DIR if neither the install directory nor your home directory is writable).",
                file=sys.stderr,
            )

    def on_end(self, end_event: event.Event) -> None:
        if end_event.data["dispatcher"] is self._gc_disabling_dispatcher:
            self._gc_disabling_dispatcher = None
            gc.enable()


class _ForkGuard(event.Listener):
    """Blocks a fork while another thread compiles or loads a kernel.

    The child would otherwise inherit Numba's lock without its owning thread, and deadlock on its first new kernel.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()

    def on_start(self, start_event: event.Event) -> None:
        self.lock.acquire()

    def on_end(self, end_event: event.Event) -> None:
        with suppress(RuntimeError):  # The thread acquired Numba's lock before this listener was registered.
            self.lock.release()


def register_listeners() -> None:
    """Register the listeners. Call this once."""
    event.register("numba:compile", _CompilationListener())
    if hasattr(os, "register_at_fork"):
        guard = _ForkGuard()
        event.register("numba:compiler_lock", guard)
        lock = guard.lock
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
