"""The two-class stump of largest edge, for eight voters at once.

The voters of one voter group share their rows' bins, so their signed weights are interleaved as 32-bit integers and
one vector addition updates eight histograms. Integer sums are exact, so no voter is affected by the other lanes.
"""

from typing import NamedTuple

import numpy as np

from optiboost.runtime.jit import inlined, kernel, subroutine
from optiboost.runtime.pointers import Pointer, as_pointers, get_pointer, load_uint32, offset_pointer
from optiboost.runtime.vectors import (
    LANES,
    Vector,
    load,
    maximum,
    reduce_any,
    splat,
    store,
    transpose,
    truncate_to_int32,
    where,
)

COLUMNS_PER_PASS = 4  # Their codes are one load, and their histograms fill the first-level cache.
WEIGHT_SCALE = 2.0**30

# The fields of a stump, stored as a row of integers. Bins 1 to SPLIT_BIN go left; bin 0 holds the missing values.
COLUMN, SPLIT_BIN, LEFT_LABEL, MISSING_LABEL, NEXT_BIN, N_LEFT = range(6)
STUMP_SIZE = 6


class StumpWorkspace(NamedTuple):
    """The binned rows, padded to multiples of eight rows and of COLUMNS_PER_PASS columns, and scratch space."""

    codes: np.ndarray  # columns × stride
    interleaved: np.ndarray  # the same as passes × stride × COLUMNS_PER_PASS
    n_bins: np.ndarray
    signs: np.ndarray  # each row's label as ±WEIGHT_SCALE
    n_rows: int
    stride: int
    n_columns: int
    max_bins: int
    weights: np.ndarray  # stride × LANES
    active_tiles: np.ndarray  # the first row of each tile in which a voter has weight
    histograms: np.ndarray  # COLUMNS_PER_PASS × max_bins × LANES, zero between uses
    best: np.ndarray  # 4 × LANES: column, split bin, left minus right weight, missing weight


@subroutine
def _interleave_weights(w: StumpWorkspace, weights: Pointer, voters: Pointer, n_voters: int) -> int:
    """Interleave the voters' signed weights, and list the tiles with nonzero weight. Returns their count."""
    n_active_tiles = 0
    zero = splat(np.int32(0))
    for row in range(0, w.n_rows, LANES):
        tile = offset_pointer(w.weights, row * LANES)
        signs = load(w.signs, row)
        any_bits = zero
        for lane in range(LANES):
            source = offset_pointer(weights, voters[min(lane, n_voters - 1)] * w.n_rows + row)
            if row + LANES <= w.n_rows:
                values = truncate_to_int32(load(source, 0) * signs)
            else:
                store(tile, lane * LANES, zero)
                for i in range(w.n_rows - row):
                    tile[lane * LANES + i] = np.int32(source[i] * w.signs[row + i])
                values = load(tile, lane * LANES)
            store(tile, lane * LANES, values)
            any_bits = any_bits | values
        transpose(tile)
        w.active_tiles[n_active_tiles] = row
        n_active_tiles += reduce_any((any_bits > zero) | (zero > any_bits))
    return n_active_tiles


@inlined
def _fill_histograms(w: StumpWorkspace, first_column: int, n_columns: int, n_active_tiles: int) -> None:
    for tile in range(n_active_tiles):
        start = w.active_tiles[tile]
        for i in range(LANES):
            weight = load(w.weights, (start + i) * LANES)
            codes = offset_pointer(w.interleaved, first_column * w.stride + (start + i) * COLUMNS_PER_PASS)
            word = load_uint32(codes, 0)
            for k in range(n_columns):
                code = (word >> 8 * k) & 0xFF if isinstance(codes[0], np.uint8) else np.int64(codes[k])
                histogram = offset_pointer(w.histograms, k * w.max_bins * LANES)
                store(histogram, code * LANES, load(histogram, code * LANES) + weight)


@inlined
def _compute_abs(vector: Vector) -> Vector:
    return maximum(vector, splat(np.int32(0)) - vector)


@inlined
def _find_best_split(histogram: Pointer, n_bins: int, balance: Vector) -> tuple[Vector, Vector]:
    """Return the split whose sides differ most in signed weight, and that difference. Clears the histogram."""
    zero = splat(np.int32(0))
    best_magnitude = _compute_abs(balance)
    best_balance = balance
    best_split_bin = split_bin = zero
    for code in range(1, n_bins):
        weight = load(histogram, code * LANES)
        store(histogram, code * LANES, zero)
        balance = balance + (weight + weight)
        split_bin = split_bin + splat(np.int32(1))
        magnitude = _compute_abs(balance)
        is_better = magnitude > best_magnitude
        best_split_bin = where(is_better, split_bin, best_split_bin)
        best_balance = where(is_better, balance, best_balance)
        best_magnitude = maximum(best_magnitude, magnitude)
    return best_split_bin, best_balance


@subroutine
def _search_columns(w: StumpWorkspace, n_active_tiles: int) -> None:
    zero = splat(np.int32(0))
    total = zero
    for tile in range(n_active_tiles):
        for i in range(LANES):
            total = total + load(w.weights, (w.active_tiles[tile] + i) * LANES)
    best_edge = _compute_abs(total)  # The constant hypothesis, which is a split before the first bin.
    best_column = best_split_bin = zero
    best_balance = zero - total
    best_missing = total
    for column in range(w.n_columns):
        if column % COLUMNS_PER_PASS == 0 and w.n_columns - column > COLUMNS_PER_PASS // 2:
            _fill_histograms(w, column, COLUMNS_PER_PASS, n_active_tiles)
        elif column % COLUMNS_PER_PASS == 0:
            _fill_histograms(w, column, COLUMNS_PER_PASS // 2, n_active_tiles)
        histogram = offset_pointer(w.histograms, column % COLUMNS_PER_PASS * w.max_bins * LANES)
        missing = load(histogram, 0)
        store(histogram, 0, zero)
        split_bin, balance = _find_best_split(histogram, w.n_bins[column], missing - total)
        edge = _compute_abs(balance) + _compute_abs(missing)
        is_better = edge > best_edge
        best_edge = where(is_better, edge, best_edge)
        best_column = where(is_better, splat(np.int32(column)), best_column)
        best_split_bin = where(is_better, split_bin, best_split_bin)
        best_balance = where(is_better, balance, best_balance)
        best_missing = where(is_better, missing, best_missing)
    for code in range(w.max_bins * (w.n_columns % 2)):  # Columns are filled in pairs.
        store(w.histograms, (w.n_columns % COLUMNS_PER_PASS * w.max_bins + code) * LANES, zero)
    store(w.best, 0, best_column)
    store(w.best, LANES, best_split_bin)
    store(w.best, 2 * LANES, best_balance)
    store(w.best, 3 * LANES, best_missing)


@kernel
def find_stumps(
    workspace: StumpWorkspace, weights: np.ndarray, voters: np.ndarray, stumps: np.ndarray, predictions: np.ndarray
) -> None:
    """Write the best stump of each listed voter, and its label for every row."""
    w = as_pointers(workspace)
    as_code = workspace.codes.dtype.type
    for first in range(0, len(voters), LANES):
        n_voters = min(LANES, len(voters) - first)
        _search_columns(
            w, _interleave_weights(w, get_pointer(weights), offset_pointer(get_pointer(voters), first), n_voters)
        )
        for lane in range(n_voters):
            stump = get_pointer(stumps[voters[first + lane]])
            stump[COLUMN] = w.best[lane]
            stump[SPLIT_BIN] = w.best[LANES + lane]
            stump[LEFT_LABEL] = w.best[2 * LANES + lane] >= 0
            stump[MISSING_LABEL] = w.best[3 * LANES + lane] > 0
            # If missing values go right, subtracting 1 wraps their code around to the maximum.
            missing_right = stump[MISSING_LABEL] != stump[LEFT_LABEL]
            shift = as_code(missing_right)
            last_left = as_code(stump[SPLIT_BIN] - missing_right)
            has_left = np.int16(stump[SPLIT_BIN] >= missing_right)
            right_label = np.int16(1 - stump[LEFT_LABEL])
            codes = offset_pointer(w.codes, stump[COLUMN] * w.stride)
            predicted = get_pointer(predictions[voters[first + lane]])
            for i in range(w.n_rows):
                predicted[i] = right_label ^ (has_left & np.int16(as_code(codes[i] - shift) <= last_left))


@kernel
def finalize_stumps(
    workspace: StumpWorkspace, members: np.ndarray, starts: np.ndarray, stumps: np.ndarray, counts: np.ndarray
) -> None:
    """Fill in the stump fields that the search does not determine, using only each voter's rows.

    These are the next occupied bin on the right, which bounds the threshold, and, if the voter has no missing value,
    the label for missing values: that of the larger side. Voter v has stumps starts[v] to starts[v + 1].
    """
    w = as_pointers(workspace)
    for voter in range(len(members)):
        is_member = get_pointer(members[voter])
        counted_column = -1
        for stump in stumps[starts[voter] : starts[voter + 1]]:  # The stumps are sorted by column.
            n_bins = w.n_bins[stump[COLUMN]]
            if stump[COLUMN] != counted_column:
                counted_column = stump[COLUMN]
                codes = offset_pointer(w.codes, counted_column * w.stride)
                for code in range(n_bins):
                    counts[code] = 0
                for i in range(w.n_rows):
                    get_pointer(counts)[codes[i]] += is_member[i]
                for code in range(1, n_bins):
                    counts[code] += counts[code - 1]
            next_bin = stump[SPLIT_BIN] + 1
            while next_bin < n_bins - 1 and counts[next_bin] == counts[stump[SPLIT_BIN]]:
                next_bin += 1
            stump[NEXT_BIN] = min(next_bin, n_bins - 1)
            if counts[0] == 0:
                stump[MISSING_LABEL] = stump[LEFT_LABEL] == (2 * counts[stump[SPLIT_BIN]] > counts[n_bins - 1])
            stump[N_LEFT] = counts[stump[SPLIT_BIN]] - counts[0] * (stump[MISSING_LABEL] != stump[LEFT_LABEL])
