"""The design matrix of a linear model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, hstack

from optiboost.learners.toolkit.design_kernels import add_transposed_product, multiply_csr
from optiboost.runtime.vectors import LANES

type Matrix = np.ndarray | csr_array


@dataclass(frozen=True)
class DesignMatrix:
    """Rows × terms in single precision, with the dense terms before the sparse ones."""

    dense: np.ndarray
    sparse: csr_array | None

    @classmethod
    def from_blocks(cls, blocks: Sequence[Matrix]) -> DesignMatrix:
        """Concatenate blocks of terms. Dense blocks must precede sparse ones."""
        dense_blocks = [block for block in blocks if isinstance(block, np.ndarray)]
        sparse_blocks = [block for block in blocks if not isinstance(block, np.ndarray)]
        sparse_matrix = hstack(sparse_blocks, format="csr", dtype=np.float32) if sparse_blocks else None
        if (
            sparse_matrix is not None and sparse_matrix.nnz < 2**31
        ):  # A single index dtype avoids a second kernel compilation.
            sparse_matrix.indices = sparse_matrix.indices.astype(np.int32, copy=False)
            sparse_matrix.indptr = sparse_matrix.indptr.astype(np.int32, copy=False)
        return cls(np.hstack(dense_blocks, dtype=np.float32), sparse_matrix)

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def n_terms(self) -> int:
        return self.dense.shape[1] + (0 if self.sparse is None else self.sparse.shape[1])

    def select_rows(self, rows: np.ndarray) -> DesignMatrix:
        return DesignMatrix(self.dense[rows], None if self.sparse is None else self.sparse[rows])

    def multiply(self, coefficients: np.ndarray) -> np.ndarray:
        """Map `coefficients` (terms × outputs) to outputs × rows."""
        n_dense = self.dense.shape[1]
        outputs = coefficients[:n_dense].T @ self.dense.T
        if self.sparse is not None:
            term_matrix = _pad_to_simd_width(coefficients[n_dense:])
            row_matrix = np.empty((len(self), term_matrix.shape[1]), np.float32)
            multiply_csr(self.sparse.indptr, self.sparse.indices, self.sparse.data, term_matrix, row_matrix)
            outputs += row_matrix.T[: len(outputs)]
        return outputs

    def multiply_transposed(self, outputs: np.ndarray) -> np.ndarray:
        """Map `outputs` (outputs × rows) to terms × outputs."""
        sums = self.dense.T @ outputs.T
        if self.sparse is None:
            return sums
        row_matrix = _pad_to_simd_width(outputs.T)
        term_matrix = np.zeros((self.sparse.shape[1], row_matrix.shape[1]), np.float32)
        add_transposed_product(self.sparse.indptr, self.sparse.indices, self.sparse.data, row_matrix, term_matrix)
        return np.vstack([sums, term_matrix[:, : len(outputs)]])

    def compute_principal_axes(self, n_axes: int) -> tuple[np.ndarray, np.ndarray]:
        """Approximate the leading right singular vectors (terms × axes), and the mean squared projection on each.

        The result is exact if there are at most `n_axes` terms or rows.
        """
        if self.n_terms <= n_axes:
            basis = np.eye(self.n_terms)
        else:
            sketch = np.random.default_rng(0).standard_normal((min(n_axes, len(self)), len(self)), np.float32)
            basis = _orthonormalise_columns(self.multiply_transposed(sketch))
            basis = _orthonormalise_columns(self.multiply_transposed(self.multiply(basis.astype(np.float32))))
        projected = self.multiply(basis.astype(np.float32)).astype(float)
        eigenvalues, eigenvectors = np.linalg.eigh(projected @ projected.T / len(self))
        return (basis @ eigenvectors[:, ::-1]).astype(np.float32), eigenvalues[::-1].clip(0).astype(np.float32)


def _pad_to_simd_width(matrix: np.ndarray) -> np.ndarray:
    width = matrix.shape[1]
    padded = np.zeros((len(matrix), width + -width % LANES), np.float32)
    padded[:, :width] = matrix
    return padded


def _orthonormalise_columns(vectors: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of the column space. For a tall matrix this is several times faster than QR."""
    vectors = vectors.astype(float)
    eigenvalues, eigenvectors = np.linalg.eigh(vectors.T @ vectors)
    nonzero_mask = eigenvalues > 1e-14 * eigenvalues.max(initial=0)
    return vectors @ (eigenvectors[:, nonzero_mask] / np.sqrt(eigenvalues[nonzero_mask]))
