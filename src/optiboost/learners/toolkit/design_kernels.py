"""Products of a CSR matrix with a dense one. SciPy's do not use wide SIMD vectors, and take three times as long.

The dense matrices are C-ordered, in single precision, and a multiple of `LANES` wide.
"""

import numpy as np

from optiboost.runtime.jit import polynomial_kernel
from optiboost.runtime.pointers import get_pointer
from optiboost.runtime.vectors import LANES, load, splat, store


@polynomial_kernel
def multiply_csr(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, column_matrix: np.ndarray, row_matrix: np.ndarray
) -> None:
    """Compute row_matrix = csr_matrix @ column_matrix."""
    width = row_matrix.shape[1]
    source = get_pointer(column_matrix)
    for row in range(len(row_matrix)):
        for lane in range(0, width, LANES):
            # Two accumulators, so that consecutive additions do not depend on each other.
            even = splat(np.float32(0))
            odd = splat(np.float32(0))
            end = indptr[row + 1]
            for entry in range(indptr[row], end - 1, 2):
                even = even + splat(data[entry]) * load(source, indices[entry] * width + lane)
                odd = odd + splat(data[entry + 1]) * load(source, indices[entry + 1] * width + lane)
            if (end - indptr[row]) % 2:
                even = even + splat(data[end - 1]) * load(source, indices[end - 1] * width + lane)
            store(get_pointer(row_matrix), row * width + lane, even + odd)


@polynomial_kernel
def add_transposed_product(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, row_matrix: np.ndarray, column_matrix: np.ndarray
) -> None:
    """Compute column_matrix += csr_matrix.T @ row_matrix."""
    width = row_matrix.shape[1]
    target = get_pointer(column_matrix)
    for row in range(len(row_matrix)):
        for lane in range(0, width, LANES):
            vector = load(get_pointer(row_matrix), row * width + lane)
            for entry in range(indptr[row], indptr[row + 1]):
                offset = indices[entry] * width + lane
                store(target, offset, load(target, offset) + splat(data[entry]) * vector)
