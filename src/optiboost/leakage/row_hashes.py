"""Non-cryptographic 64-bit hashes of encoded rows."""

import zlib

import numpy as np

from optiboost.data.table import Table
from optiboost.runtime.chunks import make_chunk_slices

_CELLS_IN_CACHE = 1 << 15


def mix_bits(integers: np.ndarray) -> np.ndarray:
    """Apply SplitMix64's finaliser, in which each output bit depends on every input bit."""
    integers = integers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    integers = (integers ^ (integers >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    integers = (integers ^ (integers >> 27)) * np.uint64(0x94D049BB133111EB)
    return integers ^ (integers >> 31)


def _to_folded_bits(values: np.ndarray) -> np.ndarray:
    """Adding zero turns −0 into 0. Integer-valued floats differ only in their high bits, so those are folded down."""
    bits = np.add(values, 0.0, dtype=float).view(np.uint64)
    bits ^= bits >> 32
    return bits


def hash_texts(texts: np.ndarray) -> np.ndarray:
    return np.array([zlib.crc32(text.encode(errors="surrogatepass")) for text in texts.tolist()], np.uint64)


def hash_rows(table: Table, column_mask: np.ndarray | None = None) -> np.ndarray:
    """Hash all columns, or those in `column_mask`. Sparse and dense tables with equal values have equal hashes."""
    values = table.to_row_major().values
    n_rows, n_columns = values.shape[:2]
    if values.ndim > 2:
        values = values.reshape(n_rows, -1)
    multipliers = mix_bits(np.arange(values.shape[1])) | np.uint64(1)
    if column_mask is not None:
        multipliers[:n_columns] *= column_mask
    if table.is_sparse:
        cumulative_sums = np.append(np.uint64(0), (_to_folded_bits(values.data) * multipliers[values.indices]).cumsum())
        sums = np.diff(cumulative_sums[values.indptr])
    else:
        sums = np.empty(n_rows, np.uint64)
        for rows in make_chunk_slices(n_rows, values.shape[1], _CELLS_IN_CACHE):
            np.einsum("ij,j->i", _to_folded_bits(values[rows]), multipliers, out=sums[rows])
    for column, texts in table.texts.items():
        sums += hash_texts(texts) * multipliers[column]
    return mix_bits(sums)


def count_unique_hashes(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the unique hashes and their counts."""
    return np.unique(hashes, return_counts=True)
