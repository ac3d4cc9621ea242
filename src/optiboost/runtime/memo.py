"""Thread-safe memoisation."""

import os
import threading
from collections.abc import Callable
from typing import Any


class Memo:
    """A cache in which the first thread to request a key computes its value. A pickled copy is empty.

    Examples
    --------
    >>> memo = Memo()
    >>> memo.get_or_compute("key", lambda: 1), memo.get_or_compute("key", lambda: 2)
    (1, 1)
    """

    def __init__(self) -> None:
        self._values: dict[Any, Any] = {}
        self._locks: dict[Any, threading.Lock] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Memo, ()

    def discard(self, key: Any) -> None:
        """Remove the value for `key`, if there is one."""
        self._values.pop(key, None)

    def get_or_compute[Result](self, key: Any, compute: Callable[[], Result]) -> Result:
        """Return the value for `key`. If it is missing, call `compute()` or wait for the thread that is calling it."""
        # Locks are keyed by process ID, since a forked child may inherit one that another thread held.
        with self._locks.setdefault((os.getpid(), key), threading.Lock()):
            value: Any = self._values.get(key, self)  # A single lookup, since another thread may discard the key.
            if value is self:
                value = compute()
                self._values[key] = value
            return value
