"""Cholesky solvers for positive definite systems in single precision."""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.linalg import lapack

from optiboost.runtime.blas import get_lapack_address


@cache
def _load_spotrf() -> Callable[..., None]:
    # SciPy's Python wrapper holds the GIL, which blocks the threads that fit other voter groups, and NumPy's uses
    # double precision, at a quarter of the speed. So this routine is called through SciPy's Cython interface.
    address = get_lapack_address("spotrf")
    int_pointer = ctypes.POINTER(ctypes.c_int)
    return ctypes.CFUNCTYPE(None, ctypes.c_char_p, int_pointer, ctypes.c_void_p, int_pointer, int_pointer)(address)


def compute_cholesky(gram: np.ndarray, ridge_penalty: float | np.ndarray) -> np.ndarray:
    """Return L, where L·Lᵀ = `gram` + diag(`ridge_penalty`). The strict upper triangle is not zeroed.

    The penalty is increased tenfold while rounding errors make the matrix indefinite.
    """
    size = ctypes.c_int(len(gram))
    status = ctypes.c_int()
    for exponent in range(12):
        matrix = np.array(gram, np.float32, order="C")
        matrix.flat[:: len(matrix) + 1] += ridge_penalty * 10.0**exponent
        _load_spotrf()(b"L", size, matrix.ctypes.data, size, status)
        if not status.value:
            return matrix.T
    raise np.linalg.LinAlgError("The Gram matrix of the random features is not finite.")


def solve_lower(factor: np.ndarray, rhs: np.ndarray) -> np.ndarray:
    """Return L⁻¹ · rhs."""
    return lapack.strtrs(factor, rhs, lower=True)[0]


def solve_upper(factor: np.ndarray, rhs: np.ndarray) -> np.ndarray:
    """Return L⁻ᵀ · rhs."""
    return lapack.strtrs(factor, rhs, lower=True, trans=True)[0]


def solve_cholesky(factor: np.ndarray, rhs: np.ndarray) -> np.ndarray:
    """Return (L·Lᵀ)⁻¹ · rhs."""
    return solve_upper(factor, solve_lower(factor, rhs))
