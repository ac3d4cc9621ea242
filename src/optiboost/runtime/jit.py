"""JIT decorators for kernels, which Python calls, and subroutines, which only compiled code calls.

On a tested Numba version they apply the overrides in `internals`. On any other they use only Numba's public API,
which is slower and gives the same results.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

import numba
from numba.extending import register_jitable

from optiboost.runtime.listeners import register_listeners
from optiboost.runtime.modes import BOUNDS_CHECK_ENABLED, USE_NUMBA_INTERNALS
from optiboost.runtime.source_digest import compute_source_digest

if USE_NUMBA_INTERNALS:
    from optiboost.runtime.internals.cache import KernelCache
    from optiboost.runtime.internals.pipelines import KERNEL_OPTIONS, SUBROUTINE_OPTIONS
else:
    SUBROUTINE_OPTIONS = {}

register_listeners()


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that Python calls, lazily on its first call, and cache the machine code on disk.

    A kernel releases the GIL. It takes its arguments by position, allocates no arrays, raises no errors and calls no
    other kernel.

    Parameters
    ----------
    function : callable
        A module-level function.
    **options
        Additional options for `numba.njit`.

    Returns
    -------
    callable
    """
    digest = compute_source_digest(Path(function.__code__.co_filename))
    # Numba derives cache file names and symbol names from __qualname__.
    function.__qualname__ += f"_{digest}_checked" if BOUNDS_CHECK_ENABLED else f"_{digest}"
    options |= {"nogil": True, "error_model": "numpy"}
    if not USE_NUMBA_INTERNALS:
        return _compile_with_public_api(function, options)
    dispatcher = numba.njit(**KERNEL_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # No cache directory is writable, so each process recompiles.
        dispatcher._cache = KernelCache(function, digest)
    return dispatcher


def _compile_with_public_api(function: Callable[..., Any], options: dict[str, Any]) -> Callable[..., Any]:
    """Compile with Numba's own cache, and recover from the cache read and write errors that it propagates."""
    uncached_dispatcher = numba.njit(**options)(function)
    try:
        dispatcher = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No cache directory is writable.
        return uncached_dispatcher

    @wraps(function)
    def call_kernel(*arguments: Any) -> Any:
        nonlocal dispatcher
        try:
            return dispatcher(*arguments)
        except Exception:
            signature = tuple(numba.typeof(argument) for argument in arguments)
            if BOUNDS_CHECK_ENABLED and signature in dispatcher.signatures:  # Only then can the kernel itself raise.
                raise
        try:
            dispatcher.recompile()  # This empties the cache's index.
            dispatcher.compile(signature)
        except OSError:
            dispatcher = uncached_dispatcher
        return dispatcher(*arguments)

    return call_kernel


def summing_kernel(function: Callable[..., Any]) -> Any:
    """Compile a `kernel` whose sums may be reassociated, so that they vectorise."""
    return kernel(function, fastmath={"reassoc", "nsz"})


def polynomial_kernel(function: Callable[..., Any]) -> Any:
    """Compile a `kernel` that may use fused multiply-add."""
    return kernel(function, fastmath={"contract"})


def subroutine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels and other subroutines call."""
    return register_jitable(error_model="numpy", **SUBROUTINE_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a `subroutine` with forced inlining, for calls in an innermost loop."""
    return register_jitable(error_model="numpy", forceinline=True, **SUBROUTINE_OPTIONS)(function)
