"""Two-class stumps on dense numeric columns, for many voters at once."""

import numpy as np

from optiboost.learners.base import Batch, HypothesisSearch, Weights
from optiboost.learners.sample import TrainingSample
from optiboost.learners.tree.binning.tables import DenseBins
from optiboost.learners.tree.binning.thresholds import place_thresholds
from optiboost.learners.tree.hypotheses import Forest
from optiboost.learners.tree.kernels.stumps import (
    COLUMN,
    COLUMNS_PER_PASS,
    STUMP_SIZE,
    WEIGHT_SCALE,
    StumpWorkspace,
    finalize_stumps,
    find_stumps,
)
from optiboost.runtime.pointers import allocate_aligned_zeros
from optiboost.runtime.vectors import LANES


def supports_batched_stumps(table: DenseBins, sample: TrainingSample) -> bool:
    return sample.n_classes == 2 and len(table.features) > 0 and not table.categorical.any()


def _pad_codes(table: DenseBins) -> tuple[np.ndarray, np.ndarray]:
    """Return `StumpWorkspace.codes` and `StumpWorkspace.interleaved`."""
    n_columns = len(table.features)
    stride = table.n_rows + -table.n_rows % LANES
    dtype = np.uint8 if (table.lanes >= 0).all() else np.uint32
    codes = np.zeros((n_columns + -n_columns % COLUMNS_PER_PASS, stride), dtype)
    for column in range(n_columns):
        codes[column, : table.n_rows] = table.get_column_codes(column)
    codes[n_columns:] = np.arange(stride) % table.n_bins.max()  # Varied padding avoids a dependency chain on one bin.
    return codes, codes.reshape(-1, COLUMNS_PER_PASS, stride).transpose(0, 2, 1).copy()


def _allocate_workspace(table: DenseBins, sample: TrainingSample) -> StumpWorkspace:
    codes, interleaved = sample.cache.get_or_compute(("columns", id(table)), lambda: _pad_codes(table))
    stride = codes.shape[1]
    max_bins = int(table.n_bins.max())
    signs = np.zeros(stride)
    signs[: len(sample)] = (2 * sample.labels - 1) * WEIGHT_SCALE
    return StumpWorkspace(
        codes=codes,
        interleaved=interleaved,
        n_bins=table.n_bins,
        signs=signs,
        n_rows=len(sample),
        stride=stride,
        n_columns=len(table.features),
        max_bins=max_bins,
        weights=allocate_aligned_zeros(stride * LANES, np.int32),
        active_tiles=np.empty(stride // LANES + 1, np.int64),
        histograms=allocate_aligned_zeros(COLUMNS_PER_PASS * max_bins * LANES, np.int32),
        best=allocate_aligned_zeros(4 * LANES, np.int32),
    )


def _build_forest(stumps: np.ndarray, n_rows: np.ndarray, table: DenseBins, classes: np.ndarray) -> Forest:
    column, split_bin, left_label, missing_label, next_bin, n_left = stumps.T
    left_max = table.bin_max[table.bin_starts[column] + split_bin]
    right_min = table.bin_min[table.bin_starts[column] + next_bin]
    with np.errstate(invalid="ignore"):
        midpoint = 0.5 * left_max + 0.5 * right_min
    # A split before the first bin gives all non-missing values one label. Swap its sides, so that they go left.
    is_one_sided = split_bin == 0
    left_label = left_label ^ is_one_sided
    n_left = np.where(is_one_sided, n_rows - n_left, n_left)
    threshold = np.where(is_one_sided, np.inf, np.where(midpoint < right_min, midpoint, left_max))
    threshold = place_thresholds(table, column, threshold, round_to_grid=True)

    def build_node_array(dtype: type, root: object, left: object, right: object) -> np.ndarray:
        result: np.ndarray = np.empty((len(stumps), 3), dtype)
        result[:, 0] = root
        result[:, 1] = left
        result[:, 2] = right
        return result.ravel()

    return Forest(
        sizes=np.full(len(stumps), 3, np.int32),
        depths=np.ones(len(stumps), np.int32),
        feature=build_node_array(np.int32, table.features[column], -1, -1),
        threshold=build_node_array(float, threshold, np.inf, np.inf),
        missing_right=build_node_array(bool, missing_label != left_label, False, False),
        left=build_node_array(np.int32, 1, 0, 0),
        label=build_node_array(np.int16, classes[left_label], classes[left_label], classes[1 - left_label]),
        n_rows=build_node_array(np.int32, n_rows, n_left, n_rows - n_left),
        gain=build_node_array(np.float32, n_left < n_rows, 0, 0),
        set_size=np.zeros(3 * len(stumps), np.int32),
        members=np.zeros(0, np.int32),
        class_weights=np.zeros((3 * len(stumps), 0)),
    )


class StumpSearch(HypothesisSearch):
    def __init__(self, table: DenseBins, batch: Batch) -> None:
        self._table = table
        self._batch = batch
        self._workspace = _allocate_workspace(table, batch.sample)
        self._predictions = np.zeros(batch.membership_mask.shape, np.int16)
        self._stumps_by_round: list[np.ndarray] = []

    def fit_round(self, weights: Weights, voters: np.ndarray) -> np.ndarray:
        stumps = np.empty((len(self._predictions), STUMP_SIZE), np.int32)
        find_stumps(self._workspace, weights.current, voters, stumps, self._predictions)
        self._stumps_by_round.append(stumps)
        return self._predictions

    def get_hypotheses(self, voters: np.ndarray, rounds: np.ndarray) -> Forest:
        members = self._batch.membership_mask
        stumps = np.array(self._stumps_by_round)[rounds, voters]
        order = np.argsort(voters * len(self._table.features) + stumps[:, COLUMN])
        starts = np.searchsorted(voters, np.arange(len(members) + 1))
        sorted_stumps = stumps[order]
        finalize_stumps(self._workspace, members, starts, sorted_stumps, np.empty(self._workspace.max_bins, np.int64))
        stumps[order] = sorted_stumps
        n_rows = np.count_nonzero(members, axis=1)[voters]
        return _build_forest(stumps, n_rows, self._table, self._batch.sample.classes)
