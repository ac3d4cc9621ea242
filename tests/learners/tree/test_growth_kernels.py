"""Each step of growing a tree, against a naive version. The kernels here are thin wrappers around subroutines."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import entropy
from tree_helpers import (
    compute_gini_gain,
    compute_histogram,
    compute_threshold_gains,
    make_batch,
    make_mixed_sample,
    make_sparse_sample,
)

from optiboost.learners.tree import allocation
from optiboost.learners.tree.binning import get_binned_table
from optiboost.learners.tree.histogram_plan import NEVER
from optiboost.learners.tree.kernels.bins import BLOCK_WIDTH
from optiboost.learners.tree.kernels.block_bounds import compute_block_bounds
from optiboost.learners.tree.kernels.category_splits import sort_by_key
from optiboost.learners.tree.kernels.column_histogram import accumulate_rows, collect_bins, list_classes, read_histogram
from optiboost.learners.tree.kernels.gains import scan_splits
from optiboost.learners.tree.kernels.growth import prune_tree
from optiboost.learners.tree.kernels.histograms import fill_cost_histogram, fill_histogram, subtract_histogram
from optiboost.learners.tree.kernels.partition import assign_bin_sides, partition_segment
from optiboost.learners.tree.kernels.quantized_weights import init_shard
from optiboost.learners.tree.kernels.screening import screen_columns
from optiboost.learners.tree.kernels.sparse import accumulate_entries, init_entries, list_columns
from optiboost.learners.tree.kernels.splitmix64 import draw_uniform
from optiboost.learners.tree.kernels.workspace import EDGE, ENTROPY, GINI
from optiboost.learners.tree.parameters import TreeParameters
from optiboost.runtime.jit import kernel
from optiboost.runtime.pointers import as_pointers, get_pointer


@kernel
def call_init_shard(workspace, shard, weights):
    init_shard(as_pointers(workspace), shard, get_pointer(weights))


@kernel
def call_fill_histogram(workspace, node, block):
    w = as_pointers(workspace)
    if w.examples.width > 1:
        fill_cost_histogram(w, node, block, 0)
    else:
        fill_histogram(w, node, block)


@kernel
def call_subtract_histogram(workspace, node, sibling, block):
    subtract_histogram(as_pointers(workspace), node, sibling, block)


@kernel
def call_compute_block_bounds(workspace, block):
    w = as_pointers(workspace)
    compute_block_bounds(w, w.streams, 0, block, 0, w.histograms.bounds)


@kernel
def call_screen_columns(workspace, n_columns):
    w = as_pointers(workspace)
    screen_columns(w, 0, n_columns, list_classes(w, 0))


@kernel
def build_column_histogram(workspace, column, n_codes, from_histogram):
    w = as_pointers(workspace)
    n_classes = list_classes(w, 0)
    if from_histogram:
        return read_histogram(w, 0, w.columns.lanes[column], n_codes, n_classes)
    accumulate_rows(w, 0, column, n_classes)
    return collect_bins(w.column_histogram, n_codes, n_classes)


@kernel
def build_sparse_column_histogram(workspace, column, n_codes):
    w = as_pointers(workspace)
    n_classes = list_classes(w, 0)
    init_entries(w, w.entries)
    list_columns(w, w.entries, 0)
    accumulate_entries(w, w.entries, column, n_classes)
    return collect_bins(w.column_histogram, n_codes, n_classes)


@kernel
def call_scan_splits(workspace, n_skipped, n_bins):
    w = as_pointers(workspace)
    return scan_splits(w, w.column_histogram.prefix_sums, w.examples.n_classes, n_skipped, 2, n_bins)


@kernel
def split_root(workspace):
    w = as_pointers(workspace)
    assign_bin_sides(w, 0)
    for segment_index in range(w.partition.n_segments):
        partition_segment(w, 0, segment_index)


@kernel
def prune_nodes(nodes, n_nodes):
    prune_tree(as_pointers(nodes), n_nodes)


@kernel
def call_sort_by_key(order, keys):
    sort_by_key(get_pointer(order), get_pointer(keys), len(order))


@kernel
def call_draw_uniform(state):
    return draw_uniform(get_pointer(state))


class RootWorkspace:
    """A two-shard workspace with an initialised root, in which every third row has weight zero."""

    def __init__(self, sample, has_costs=False, stores_histograms=True, criterion=GINI, **overrides):
        self.table = get_binned_table(sample, 255)
        params = TreeParameters(criterion, max_depth=4, max_leaves=None, max_features=11, **overrides)
        with pytest.MonkeyPatch.context() as patch:
            sizes = (0, 0 if stores_histograms else NEVER)
            patch.setattr(allocation, "plan_histograms", lambda bins, *_: [np.full(len(bins), n) for n in sizes])
            self.w = w = allocation.allocate_workspace(self.table, make_batch(sample, on_pairs=has_costs), params, 2)
        self.weights = np.random.default_rng(0).random((len(sample), w.examples.width)) ** 3
        self.weights[::3] = 0
        self.weights /= self.weights.sum()
        for shard in range(2):
            call_init_shard(w, shard, self.weights.ravel())
        self.quantized_weights = w.examples.quantized_weights[: self.weights.size].reshape(self.weights.shape)
        if not has_costs:
            self.quantized_weights = self.quantized_weights * (sample.labels[:, None] == sample.classes)
        w.nodes.class_weights[: sample.n_classes] = self.quantized_weights.sum(axis=0)
        self.blocks = range(w.histograms.n_blocks)
        for block in self.blocks if stores_histograms else ():
            call_fill_histogram(w, 0, block)

    def get_rows(self, node):
        spans = self.w.partition.segments.reshape(-1, 2, 2)[node]
        return np.concatenate([self.w.partition.rows[first:stop] for first, stop in spans])

    def compute_expected_histogram(self, column, rows=slice(None)):
        return compute_histogram(
            self.table.get_column_codes(column)[rows], self.quantized_weights[rows], self.table.n_bins[column]
        )

    def get_stored_histogram(self, column, slot=0):
        histograms = self.w.histograms
        block, lane = divmod(self.table.lanes[column], BLOCK_WIDTH)
        shape = (self.quantized_weights.shape[1], histograms.block_bins[block], BLOCK_WIDTH)
        cells = histograms.cells[slot * histograms.slot_size + histograms.block_starts[block] :][: np.prod(shape)]
        return cells.reshape(shape)[:, : self.table.n_bins[column], lane].T

    def assert_column_histogram(self, n_bins, bin_weights):
        occupied = np.flatnonzero(bin_weights.any(axis=1))
        assert_array_equal(self.w.column_histogram.bins[:n_bins], occupied)
        sums = self.w.column_histogram.prefix_sums.reshape(-1, self.w.column_histogram.stride)
        assert_array_equal(sums[:, 1 : n_bins + 1].T, bin_weights[occupied].cumsum(axis=0))
        assert not self.w.column_histogram.bin_weights.any()
        assert not self.w.column_histogram.occupied.any()


CLASS_AND_COST_CASES = [(2, False), (5, False), (3, True), (11, True)]


@pytest.mark.parametrize(("n_classes", "has_costs"), CLASS_AND_COST_CASES)
def test_quantized_weights_preserve_weights_and_encode_row_count(n_classes, has_costs):
    root = RootWorkspace(make_mixed_sample(200, n_classes), has_costs, min_rows_in_leaf=2)
    examples = root.w.examples
    assert_array_equal(root.get_rows(0), np.flatnonzero(np.arange(200) % 3))
    assert_allclose(root.quantized_weights.sum(axis=1) / examples.weight_scale, root.weights.sum(axis=1), atol=1e-11)
    assert root.quantized_weights.sum() % 1 == len(root.get_rows(0)) * examples.row_unit
    assert_array_equal(
        root.w.partition.shard_class_weights.reshape(2, -1).sum(axis=0), root.quantized_weights.sum(axis=0)
    )


@pytest.mark.parametrize(("n_classes", "has_costs"), CLASS_AND_COST_CASES)
def test_block_and_column_histograms_match_reference(n_classes, has_costs):
    root = RootWorkspace(make_mixed_sample(500, n_classes), has_costs)
    for column, n_codes in enumerate(root.table.n_bins):
        assert_array_equal(root.get_stored_histogram(column), root.compute_expected_histogram(column))
        for from_histogram in (False, True):
            root.assert_column_histogram(
                build_column_histogram(root.w, column, n_codes, from_histogram), root.compute_expected_histogram(column)
            )


@pytest.mark.parametrize(("n_classes", "has_costs"), CLASS_AND_COST_CASES)
def test_sparse_column_histograms_match_reference(n_classes, has_costs):
    root = RootWorkspace(make_sparse_sample(500, n_classes), has_costs)
    table = root.table
    codes = np.tile(table.zero_bins, (500, 1))
    codes[table.entry_rows, table.entry_columns] = table.entry_codes
    for column, n_codes in enumerate(table.n_bins):
        root.assert_column_histogram(
            build_sparse_column_histogram(root.w, column, n_codes),
            compute_histogram(codes[:, column], root.quantized_weights, n_codes),
        )


@pytest.mark.parametrize(("column", "missing_right", "members"), [(1, 0, []), (1, 1, []), (3, 0, [1, 4])])
def test_split_partitions_rows_and_histogram(column, missing_right, members):
    root = RootWorkspace(make_mixed_sample(300, 3))
    records = root.w.nodes.records
    fields = {"column": column, "split_bin": 90, "missing_right": missing_right, "set_size": len(members)}
    for name, value in fields.items():
        records[name][0] = value
    records["left"][0] = records["slot"][1] = 1
    root.w.nodes.members[: len(members)] = members
    rows = root.get_rows(0)
    codes = root.table.get_column_codes(column)[rows]
    right = np.isin(codes, members) if members else np.where(codes == 0, missing_right, codes > 90).astype(bool)
    split_root(root.w)
    assert_array_equal(root.get_rows(1), rows[~right])
    assert_array_equal(root.get_rows(2), rows[right])
    for block in root.blocks:
        call_fill_histogram(root.w, 1, block)
        call_subtract_histogram(root.w, 2, 1, block)
    assert_array_equal(root.get_stored_histogram(7), root.compute_expected_histogram(7, rows[right]))


def compute_expected_gain(criterion, left, right):
    total = left + right
    if criterion == EDGE:
        return (left.max() + right.max() - total.max()) or -1
    if criterion == ENTROPY:
        return total.sum() * entropy(total) - left.sum() * entropy(left) - right.sum() * entropy(right)
    return compute_gini_gain(left, right)


@pytest.mark.parametrize("criterion", [GINI, ENTROPY, EDGE])
@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("missing_right", [0, 1])
def test_split_gains_match_reference(criterion, n_classes, missing_right):
    root = RootWorkspace(make_mixed_sample(90, n_classes), criterion=criterion, min_rows_in_leaf=9)
    n_bins = build_column_histogram(root.w, 1, root.table.n_bins[1], False)
    codes = root.table.get_column_codes(1)
    expected = []
    for last in root.w.column_histogram.bins[1 : n_bins - 1]:
        left = (codes >= missing_right) & (codes <= last)
        sides = root.quantized_weights[left], root.quantized_weights[~left]
        is_allowed = min(side.any(axis=1).sum() for side in sides) >= 9
        expected.append(compute_expected_gain(criterion, *(side.sum(axis=0) for side in sides)) if is_allowed else -1)
    assert call_scan_splits(root.w, missing_right, n_bins) == pytest.approx(max(expected))
    assert_allclose(root.w.split_scratch.gains[2:n_bins], expected, rtol=1e-6)


@pytest.mark.parametrize(("n_classes", "has_costs"), CLASS_AND_COST_CASES)
def test_stored_block_bounds_equal_best_threshold_gain_and_bound_set_gains(n_classes, has_costs):
    root = RootWorkspace(make_mixed_sample(200, n_classes), has_costs)
    for block in root.blocks:
        call_compute_block_bounds(root.w, block)
    threshold_bounds, set_bounds = root.w.histograms.bounds.reshape(4, -1)[:2, root.table.lanes]
    assert_allclose(
        threshold_bounds,
        [max(compute_threshold_gains(root.compute_expected_histogram(column))) for column in range(11)],
    )
    category_weights = root.compute_expected_histogram(3)
    assert set_bounds[3] == pytest.approx(compute_gini_gain(*category_weights))
    sets = np.array(list(product([False, True], repeat=6)))[1:-1]
    assert set_bounds[3] >= max(
        compute_gini_gain(category_weights[set_mask].sum(axis=0), category_weights[~set_mask].sum(axis=0))
        for set_mask in sets
    )


@pytest.mark.parametrize(("n_rows", "n_classes"), [(300, 40), (6000, 9)])
def test_streamed_block_bounds_slightly_exceed_best_threshold_gain(n_rows, n_classes):
    root = RootWorkspace(make_mixed_sample(n_rows, n_classes), stores_histograms=False)
    for block in root.blocks:
        call_compute_block_bounds(root.w, block)
    best = [max(compute_threshold_gains(root.compute_expected_histogram(column))) for column in range(11)]
    excess = (root.w.histograms.bounds[root.table.lanes] - best) / root.quantized_weights.sum()
    assert 0 < excess.min() <= excess.max() < 1e-4


@pytest.mark.parametrize(("n_classes", "has_costs"), CLASS_AND_COST_CASES[:3])
@pytest.mark.parametrize("n_rows", [40, 600])  # with and without ranking
@pytest.mark.parametrize("random_splits", [False, True])
def test_screening_bounds_columns_of_any_blocks(n_classes, has_costs, n_rows, random_splits):
    sample = make_mixed_sample(n_rows, n_classes)
    root = RootWorkspace(sample, has_costs, random_splits=random_splits)
    columns = [10, 3, 0, 4, 1, 8]
    root.w.split_scratch.candidates[:6] = columns
    root.w.split_scratch.threshold_fractions[:] = 0.3
    root.w.screening.candidate_indices[:6] = range(6)
    call_screen_columns(root.w, 6)
    for column, actual in zip(columns, root.w.split_scratch.bounds, strict=False):
        bin_weights = root.compute_expected_histogram(column)
        if column == 3:
            assert actual == pytest.approx(compute_gini_gain(*bin_weights[bin_weights.any(axis=1)]))
            continue
        if random_splits:
            bins = slice(*root.table.bin_starts[column : column + 2])
            first, *_, last = 1 + np.flatnonzero(bin_weights[1:].any(axis=1))
            threshold = 0.7 * root.table.bin_max[bins][first] + 0.3 * root.table.bin_min[bins][last]
            bin_weights = compute_histogram(
                np.append(0, 1 + (root.table.bin_min[bins][1:] > threshold)), bin_weights, 3
            )
        assert actual == pytest.approx(max(compute_threshold_gains(bin_weights)))


def test_pruning_removes_only_single_label_subtrees():
    nodes = RootWorkspace(make_mixed_sample(40, 2)).w.nodes
    nodes.records["left"][:9] = [1, 3, 5, 7, 0, 0, 0, 0, 0]
    nodes.records["label"][:9] = [0, 0, 0, 0, 1, 0, 1, 1, 1]
    prune_nodes(nodes, 9)
    assert nodes.records["left"][:3].tolist() == [1, 0, 5]
    assert nodes.records["label"][1] == 1


@pytest.mark.parametrize("size", [0, 1, 2, 5, 200])
def test_sort_by_key_matches_argsort(size):
    keys = np.random.default_rng(size).random(size)
    order = np.arange(size, dtype=np.int32)
    call_sort_by_key(order, keys)
    assert_array_equal(order, np.argsort(keys))


def test_random_numbers_match_splitmix64():
    state = np.zeros(1, np.int64)
    reference_outputs = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert [call_draw_uniform(state) for _ in reference_outputs] == [(word >> 11) / 2**53 for word in reference_outputs]
