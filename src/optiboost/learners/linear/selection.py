"""Selection of a linear model's terms from a voter group's rows."""

import numpy as np
from scipy import sparse

from optiboost.data.table import Table
from optiboost.learners.linear.terms import DenseTerms, SparseCategoryTerms, SparseNumericTerms
from optiboost.learners.toolkit.input_selection import build_candidate_inputs, truncate_mantissa
from optiboost.learners.toolkit.inputs import NUMERIC_CODE, InputTransformer
from optiboost.learners.toolkit.rows import subsample_indices
from optiboost.learners.toolkit.terms import TermBlock

_MAX_SPARSE_DENSITY = 0.05  # A term with a smaller fraction of nonzero rows is faster in a sparse matrix.
_SPARSE_TERM_THRESHOLD = 100  # Sparse matrices are used only with more terms than this.
_MAX_SCALING_ROWS = 4000
_NUMERIC_TERM_STD = 0.5  # The standard deviation of a numeric term, equal to that of a balanced indicator.


def select_terms(table: Table) -> list[TermBlock]:
    """Select the blocks of terms. Dense and sparse tables with equal values give the same result."""
    numeric_columns = np.flatnonzero(~table.categorical_mask)
    n_nonzero = np.asarray((table.values != 0).sum(axis=0)).ravel()[numeric_columns]
    is_sparse = _find_sparse_terms(n_nonzero, len(table))
    sparse_numeric_terms = _build_sparse_numeric_terms(table, numeric_columns[is_sparse & (n_nonzero > 1)])
    columns, category_codes, counts = _find_repeated_categories(table)
    is_sparse_category = _find_sparse_terms(counts, len(table))
    dense_terms = _build_dense_terms(
        table, numeric_columns[~is_sparse], columns[~is_sparse_category], category_codes[~is_sparse_category]
    )
    blocks: list[TermBlock] = [
        dense_terms,
        SparseCategoryTerms(columns[is_sparse_category], category_codes[is_sparse_category]),
        sparse_numeric_terms,
    ]
    return [block for block in blocks if len(block.columns)]


def _find_sparse_terms(counts: np.ndarray, n_rows: int) -> np.ndarray:
    return (counts < _MAX_SPARSE_DENSITY * n_rows) & (len(counts) > _SPARSE_TERM_THRESHOLD)


def _find_repeated_categories(table: Table) -> np.ndarray:
    """Return the column, code and count of each category that occurs in more than one row, but not in all."""
    blocks = [np.zeros((3, 0), np.int32)]
    for column in np.flatnonzero(table.categorical_mask):
        codes = table.values[:, column]
        counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
        category_codes = np.flatnonzero((counts > 1) & (counts < len(table)))
        blocks.append(
            np.array([np.full(len(category_codes), column), category_codes, counts[category_codes]], np.int32)
        )
    return np.hstack(blocks)


def _build_sparse_numeric_terms(table: Table, columns: np.ndarray) -> SparseNumericTerms:
    """Scale each column by about its maximum absolute value, since standardisation would inflate the sparsest."""
    if not len(columns):
        return SparseNumericTerms(columns, np.zeros(0))
    values = sparse.csc_array(table.values[:, columns], dtype=float)
    magnitudes = np.fmax.reduceat(np.abs(values.data), values.indptr[:-1])
    usable = magnitudes > 1e-300
    return SparseNumericTerms(columns[usable].astype(np.int32), 1 / truncate_mantissa(magnitudes[usable]))


def _build_dense_terms(
    table: Table, numeric_columns: np.ndarray, category_columns: np.ndarray, category_codes: np.ndarray
) -> DenseTerms:
    values = table.to_dense(subsample_indices(len(table), _MAX_SCALING_ROWS), numeric_columns)
    numeric_inputs = build_candidate_inputs(Table(values, np.zeros(len(numeric_columns), bool)))
    scales = numeric_inputs.scale * np.where(numeric_inputs.code == NUMERIC_CODE, _NUMERIC_TERM_STD, 1.0)
    inputs = InputTransformer(
        feature=np.concatenate([numeric_columns[numeric_inputs.feature], category_columns], dtype=np.int32),
        code=np.append(numeric_inputs.code, category_codes),
        mean=np.append(numeric_inputs.mean, np.zeros(len(category_codes))),
        scale=np.append(scales, np.ones(len(category_codes))),
    )
    return DenseTerms(inputs)
