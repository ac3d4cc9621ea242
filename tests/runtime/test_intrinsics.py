"""Intrinsics against NumPy. CI also runs these through Numba's public API, and with bounds checked."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import intrinsic_kernels as kernels
import numpy as np
import pytest

from optiboost.runtime.modes import BOUNDS_CHECK_ENABLED
from optiboost.runtime.pointers import pack_struct


@pytest.mark.parametrize("prepare", [lambda fields: fields, pack_struct, lambda fields: deepcopy(pack_struct(fields))])
def test_kernel_reads_nested_tuple_fields(prepare):
    records = np.array([(1, 0.5), (2, 0.25)], [("label", "i4"), ("weight", "f8")])
    inner = kernels.Inner(np.arange(4.0), np.arange(4.0) + 1)
    for _ in range(3):  # A reference-counting error would free `records`.
        assert kernels.read_fields(prepare(kernels.Outer(True, inner, None, records, 2.0)), 4) == 40.25


def test_packed_scalars_of_any_size_are_aligned():
    scalars = [np.bool_(True), np.int16(-3), np.float32(0.5), 2**40]
    for a, b in zip(scalars, scalars[1:] + scalars[:1], strict=True):
        fields = kernels.Outer(True, kernels.Inner(b, a), a, kernels.Inner(a, a), b)
        assert kernels.read_scalars(pack_struct(fields)) == (True, b, a, a, a, b)


def test_vector_arithmetic_matches_numpy():
    a, b = np.random.default_rng(0).normal(size=(2, 8))
    results = np.empty((4, 8))
    assert kernels.apply_lanewise_operations(a, b, results) == (a.max(), True, False)
    np.testing.assert_array_equal(results, [(a + b) * a / b - a[0], *[np.minimum(a, b)] * 2, np.maximum(a, b)])


def test_transpose_and_truncate_match_numpy():
    tile = np.random.default_rng(0).normal(0, 9, (8, 8)).astype(np.float32)
    transposed = tile.copy()
    integers = np.empty(8, np.int32)
    kernels.transpose_and_truncate(transposed, integers)
    np.testing.assert_array_equal(transposed, tile.T)
    np.testing.assert_array_equal(integers, np.trunc(tile[:, 0]))


def test_atomics_lose_no_update():
    counters = np.array([0, 3])
    with ThreadPoolExecutor(4) as pool:
        results = sorted(pool.map(kernels.increment_counters, [counters] * 4, [100_000] * 4))
    assert counters[0] == 400_000
    assert results == [(3, 7), (7, 7), (7, 7), (7, 7)]


def test_count_trailing_zeros_finds_lowest_bit():
    assert [kernels.find_lowest_bit(word) for word in (1, 12, -(2**63), 0)] == [0, 2, 63, 64]


def test_floor_applies_to_masked_lanes():
    values = np.arange(8) - 3.5
    kernels.apply_masked_floor(values, 0b0110, 0b0011, 0b1000_0000)
    assert values.tolist() == [-4, -2.5, -2, -1, 0, 1, 2, 3.5]


def test_mask_nonzero_bytes_sets_matching_bits():
    buffer = np.zeros(67, np.uint8)
    buffer[[2, 3, 40, 66]] = [1, 2, 255, 128]
    assert kernels.mask_nonzero_from(buffer, 3) == 1 + 2**37 - 2**63


def test_load_uint32_reads_unaligned_address():
    buffer = np.arange(248, 256).astype(np.uint8)
    assert kernels.load_word_at(buffer, 3) == buffer[3:7].view(np.uint32)[0]


@pytest.mark.skipif(not BOUNDS_CHECK_ENABLED, reason="needs NUMBA_BOUNDSCHECK=1")
@pytest.mark.parametrize(("access_mode", "last_valid_index"), list(enumerate([15, 15, 8, 8, 15, 15])))
def test_out_of_bounds_access_raises(access_mode, last_valid_index):
    values = np.zeros(32, np.int64)[8:24]
    for index in (0, last_valid_index):
        assert kernels.run_pointer_access(values, access_mode, index) == 0
    for index in (-1, last_valid_index + 1):
        with pytest.raises(IndexError, match=r"out of bounds in .*access"):
            kernels.run_pointer_access(values, access_mode, index)
