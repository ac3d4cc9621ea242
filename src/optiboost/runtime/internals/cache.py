"""A disk cache of compiled kernels that tolerates corrupt files, a full disk and concurrent writers.

Each kernel signature has one file, with a checksum. There is no index file for two processes to race on.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize

from optiboost.runtime.atomic_write import open_atomic
from optiboost.runtime.modes import BOUNDS_CHECK_ENABLED

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(caching.FunctionCache):
    """One kernel's compiled code, stored in Numba's cache directory.

    Parameters
    ----------
    function : callable
        The kernel's Python function.
    digest : str
        The digest of its source files. A cache file with another digest is overwritten.
    """

    def __init__(self, function: Callable[..., Any], digest: str) -> None:
        super().__init__(function)
        self._digest = digest
        self._file_stem = f"{Path(function.__code__.co_filename).stem}.{function.__name__}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load without importing Numba's implementations, which takes half a second and only compilation needs."""
        payload = self.read_payload(signature, context)
        return None if payload is None else self._impl.rebuild(context, pickle.loads(payload))

    def read_payload(self, signature: Any, context: Any) -> bytes | None:
        """Return the serialised code, or None if the file is missing, corrupt or stale."""
        try:
            content = self._get_file_path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        payload = content[_CHECKSUM_BYTES:]
        return payload if content[:_CHECKSUM_BYTES] == self._compute_checksum(payload) else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Write the cache file, ignoring OSError. After a failure the next process recompiles."""
        if not self._impl.check_cachable(compiled):
            return
        payload = serialize.dumps(self._impl.reduce(compiled))
        with suppress(OSError):
            self._impl.locator.ensure_cache_path()
            with open_atomic(self._get_file_path(signature, compiled.codegen)) as file:
                file.write(self._compute_checksum(payload) + payload)

    def _get_file_path(self, signature: Any, codegen: Any) -> Path:
        key = (
            str(tuple(signature)),
            codegen.magic_tuple(),
            numba.__version__,
            sys.implementation.cache_tag,
            BOUNDS_CHECK_ENABLED,
        )
        return Path(self.cache_path, f"{self._file_stem}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.nbc")

    def _compute_checksum(self, payload: bytes) -> bytes:
        return hashlib.sha256(self._digest.encode() + payload).digest()
