"""Bins, against their definition."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from tree_helpers import make_sample

from optiboost.learners.tree.binning import get_binned_table
from optiboost.learners.tree.binning.quantiles import choose_bins
from optiboost.learners.tree.binning.sparse import bin_sparse


def make_edge_case_values(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_rows, 10))
    values[:, 1] = values[:, 1].round()
    values[:, 2] *= rng.random(n_rows) < 0.2
    values[rng.random(values.shape) < 0.05] = np.nan
    return values


@pytest.mark.parametrize("max_bins", [2, 20, 255, 600, None])
@pytest.mark.parametrize("n_rows", [7, 1001, 40_000])
def test_bins_are_sorted_tight_and_contain_their_values(max_bins, n_rows):
    values = make_edge_case_values(n_rows)
    table = get_binned_table(make_sample(values, n_threads=2), max_bins)
    for column, feature in enumerate(table.features):
        codes = table.get_column_codes(column)
        is_present = ~np.isnan(values[:, feature])
        assert_array_equal(codes > 0, is_present)
        ordered = np.sort(values[is_present, feature])
        stops = np.bincount(codes[is_present])[1:].cumsum()
        bins = slice(table.bin_starts[column] + 1, table.bin_starts[column + 1])
        assert_array_equal(table.bin_max[bins], ordered[stops - 1])
        assert_array_equal(table.bin_min[bins], ordered[np.append(0, stops[:-1])])
        assert_array_equal(codes[is_present], 1 + np.searchsorted(table.bin_max[bins], values[is_present, feature]))
        assert len(stops) <= (max_bins or n_rows)
        if len(np.unique(ordered)) <= (max_bins or n_rows):
            assert_array_equal(table.bin_min[bins], np.unique(ordered))


def test_bin_sizes_are_uniform_except_for_extremes_and_frequent_value():
    values = np.sort(np.append(np.arange(1000.0), [500.5] * 3000))
    counts = np.bincount(choose_bins(values, np.array([0, 4000]), 23).codes)[1:]
    assert counts[0] == counts[-1] == 1
    assert len(counts) == 23
    assert 3000 in counts
    assert all(40 <= count <= 60 for count in counts[1:-1] if count != 3000)


@pytest.mark.parametrize("max_bins", [3, 20, 255])
def test_sparse_bins_match_dense_bins(max_bins):
    values = make_edge_case_values(900) * (np.random.default_rng(1).random((900, 10)) < 0.3)
    dense_bins = get_binned_table(make_sample(values), max_bins)
    sparse_bins = bin_sparse(sparse.coo_array(values), max_bins)
    assert_array_equal(sparse_bins.bin_min, dense_bins.bin_min)
    assert_array_equal(sparse_bins.bin_max, dense_bins.bin_max)
    codes = np.tile(sparse_bins.zero_bins, (900, 1))
    codes[sparse_bins.entry_rows, sparse_bins.entry_columns] = sparse_bins.entry_codes
    assert_array_equal(codes.T, [dense_bins.get_column_codes(column) for column in range(10)])


def test_singleton_category_is_binned_as_missing():
    table = get_binned_table(make_sample(np.array([[4.0], [7], [4], [np.nan], [1], [1]]), categorical=[0]), 255)
    assert table.get_column_codes(0).tolist() == [2, 0, 2, 0, 1, 1]
    assert table.bin_min[1:].tolist() == [1, 4]


def test_unsplittable_columns_are_excluded_and_text_allocates_no_codes():
    values = np.full((50, 30), np.nan)
    values[:, 0] = 3
    values[:, 1] = values[:, 2] = np.arange(50)
    values[::2, 3] = 3
    table = get_binned_table(make_sample(values, categorical=[1], texts=range(5, 30)), 255)
    assert table.features.tolist() == [2, 3]
    assert len(table.codes) < 9 * 50
