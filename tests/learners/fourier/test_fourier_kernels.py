"""Tests of the Fourier feature kernels against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from optiboost.data.table import Table
from optiboost.learners.fourier.features import compute_features_from_cycles, compute_fourier_features
from optiboost.learners.fourier.kernels import compute_dot_products, compute_path_cycles
from optiboost.learners.fourier.pairing import compute_paired_features, compute_paired_frequencies
from optiboost.learners.toolkit.inputs import MISSING_CODE, NUMERIC_CODE, InputTransformer


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 5e-12), (np.float32, 1e-6)])
@pytest.mark.parametrize("n_frequencies", [1, 7, 1001])
def test_cos_sin_kernel_matches_numpy(dtype, tolerance, n_frequencies):
    cycles = np.random.default_rng(0).normal(scale=20, size=(5, n_frequencies)).astype(dtype)
    cycles[:, 0] = [0, 0.25, 0.5, -0.5, 7.5]
    angles = 2 * np.pi * cycles.astype(float)
    features = compute_features_from_cycles(cycles)
    assert features.dtype == dtype
    assert_allclose(features, np.hstack([np.cos(angles), np.sin(angles)]), atol=tolerance, rtol=0)


@pytest.mark.parametrize("n_sums", range(1, 8))
def test_dot_product_kernel_matches_numpy(n_sums):
    rng = np.random.default_rng(n_sums)
    features = rng.normal(size=(4, 37))
    coefficients = rng.normal(size=(n_sums, 37))
    products = np.full((4, n_sums), np.nan)
    compute_dot_products(features, coefficients, products)
    assert_allclose(products, features @ coefficients.T, atol=1e-13)


def test_path_cycles_match_intermediate_rows():
    rng = np.random.default_rng(0)
    row = rng.normal(size=5).astype(np.float32)
    background = rng.normal(size=(2, 5)).astype(np.float32)
    background[0, 2] = row[2]
    frequencies = rng.normal(size=(5, 19)).astype(np.float32)
    input_columns = np.array([0, 1, 1, 1, 2])
    paths = [(1, [2, 0, 1]), (0, [1]), (0, [0, 1])]
    steps = [
        (background_index, permutation[k], k == 0)
        for background_index, permutation in paths
        for k in range(len(permutation))
    ]
    expected = [
        np.where(np.isin(input_columns, permutation[: k + 1]), row, background[background_index]) @ frequencies
        for background_index, permutation in paths
        for k in range(len(permutation))
    ]
    cycles = np.empty((len(steps), 19), np.float32)
    arrays = map(np.array, zip(*steps, strict=True))
    compute_path_cycles(
        background @ frequencies, row - background, frequencies, np.array([0, 1, 4, 5]), *arrays, cycles
    )
    assert_allclose(cycles, expected, atol=1e-5)


@pytest.mark.parametrize("n_unused_columns", [0, 20])
def test_input_transformer_bounds_numeric_values_and_encodes_indicators(n_unused_columns):
    x = np.array([1.0, 4.0, np.nan, 1.7e308, -1.7e308])
    codes = np.array([0.0, 2.0, 2.0, np.nan, 1.0])
    values = np.column_stack([codes, np.zeros((5, n_unused_columns)), x])
    last_column = values.shape[1] - 1
    inputs = InputTransformer(
        feature=np.array([last_column, last_column, 0], np.int32),
        code=np.array([NUMERIC_CODE, MISSING_CODE, 2], np.int32),
        mean=np.array([2.0, 0.0, 0.0]),
        scale=np.array([2.0, 1.0, 1.5]),
    )
    expected = [[-2 / (13 / 9) ** 0.5, 0, 0], [2.4, 0, 1.5], [0, 1, 1.5], [3, 0, 0], [-3, 0, 0]]
    assert_allclose(inputs.transform(Table(values, np.arange(last_column + 1) == 0)), expected)


@pytest.mark.parametrize(("base_size", "n_frequencies"), [(7, 7), (256, 256), (256, 512), (256, 2048)])
def test_paired_features_match_paired_frequencies(base_size, n_frequencies):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(3, 4))
    base_frequencies = rng.normal(size=(4, base_size))
    frequencies = compute_paired_frequencies(base_frequencies, n_frequencies)
    assert np.unique(frequencies, axis=1).shape == (4, n_frequencies)
    angles = 2 * np.pi * points @ frequencies
    features = compute_paired_features(compute_fourier_features(points, base_frequencies), n_frequencies)
    assert_allclose(features, np.hstack([np.cos(angles), np.sin(angles)]), atol=1e-11)
