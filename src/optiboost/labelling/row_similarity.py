"""Duplicate detection, and an embedding for distances between rows."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import rankdata
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.preprocessing import normalize

from optiboost.data.sample_groups import find_first_rows
from optiboost.data.table import Table
from optiboost.leakage.row_hashes import hash_rows

_N_COMPONENTS = 128
_N_HASH_FEATURES = 2**14
_MAX_TEXT_LENGTH = 500
_TEXT_WEIGHT = 2.0


def find_first_occurrences(table: Table) -> np.ndarray:
    """Return, for each row, the index of the first row with identical values."""
    return find_first_rows(hash_rows(table))


def embed_rows(table: Table, rng: np.random.Generator) -> np.ndarray:
    """Embed the rows in a Euclidean space in which all columns have the same scale."""
    if table.is_sparse:
        return _apply_random_projection(normalize(_replace_nan_with_zero(table.values)), rng)
    values = table.to_dense()
    blocks = [_compute_scaled_ranks(values[:, ~table.categorical_mask])]
    blocks += [_encode_one_hot(values[:, column]) for column in np.flatnonzero(table.categorical_mask)]
    blocks += [_TEXT_WEIGHT * _compute_tfidf(cells) for cells in table.texts.values()]
    return _apply_random_projection(sparse.hstack([sparse.csr_array(block) for block in blocks], "csr"), rng)


def _replace_nan_with_zero(matrix: Any) -> Any:
    matrix = matrix.tocsr(copy=True)
    matrix.data = np.nan_to_num(matrix.data)
    return matrix


def _compute_scaled_ranks(numbers: np.ndarray) -> np.ndarray:
    """Use ranks because, unlike z-scores, they keep outliers from dominating the distances."""
    ranks = rankdata(np.nan_to_num(numbers, nan=-np.inf), axis=0)
    return 2 * ranks / len(numbers)


def _encode_one_hot(codes: np.ndarray) -> Any:
    _, category_indices = np.unique(codes, return_inverse=True)
    return sparse.csr_array((np.full(len(category_indices), 0.7), (np.arange(len(category_indices)), category_indices)))


def _compute_tfidf(cells: np.ndarray) -> Any:
    hasher = HashingVectorizer(n_features=_N_HASH_FEATURES, alternate_sign=False, norm=None)
    counts = hasher.transform([cell[:_MAX_TEXT_LENGTH] for cell in cells])
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts)


def _apply_random_projection(matrix: Any, rng: np.random.Generator) -> np.ndarray:
    """Sum the columns into `_N_COMPONENTS` buckets with random signs, which approximately preserves distances."""
    n_columns = matrix.shape[1]
    if n_columns <= _N_COMPONENTS:
        return matrix.toarray()
    signs = rng.choice([-1.0, 1.0], n_columns)
    output_columns = rng.permutation(n_columns) % _N_COMPONENTS
    return (matrix @ sparse.csr_array((signs, (np.arange(n_columns), output_columns)))).toarray()
