"""Allocating the tree kernel's workspace for a binned table and the tree parameters."""

import numpy as np

from optiboost.learners.base import Batch
from optiboost.learners.tree.binning.tables import BinnedTable, DenseBins, SparseBins
from optiboost.learners.tree.histogram_plan import NEVER, get_max_screened_rows, plan_histograms
from optiboost.learners.tree.kernels.bins import BLOCK_WIDTH, NARROW_BINS
from optiboost.learners.tree.kernels.histograms import SCRATCH_SIZE
from optiboost.learners.tree.kernels.jobs import CLAIM_STRIDE, JOB_STATE_SIZE
from optiboost.learners.tree.kernels.screening import MAX_SCREENED_CLASSES
from optiboost.learners.tree.kernels.streaming import STREAM_SIZE
from optiboost.learners.tree.kernels.workspace import (
    MAX_THREADS,
    NODE_DTYPE,
    PREFETCH_DISTANCE,
    ColumnHistogram,
    Columns,
    Examples,
    Histograms,
    JobQueue,
    Nodes,
    Partition,
    ScreeningScratch,
    SparseEntries,
    SplitRules,
    SplitScratch,
    StreamingScratch,
    Workspace,
)
from optiboost.learners.tree.parameters import TreeParameters
from optiboost.runtime.pointers import allocate_aligned_zeros
from optiboost.runtime.vectors import LANES

_MAX_HISTOGRAM_BYTES = 1 << 28
_MAX_SLOTS = 40
_INITIAL_SET_CAPACITY = 64  # Initial capacity, in sets of the maximum category count. It is expanded on demand.


def _build_columns(table: BinnedTable, n_rows: int) -> Columns:
    n_columns = len(table.features)
    if isinstance(table, DenseBins):
        layout = table.codes, table.code_starts, table.lanes
    else:  # All columns share a buffer for one wide column, to which the kernel writes each row's side of a split.
        layout = np.zeros(4 * n_rows, np.uint8), np.zeros(n_columns, np.int64), np.full(n_columns, -1)
    has_sets = table.categorical & (table.n_bins > 3)  # With 3 bins, thresholds can express every category set.
    return Columns(n_columns, table.categorical, has_sets, table.bin_starts, table.bin_min, table.bin_max, *layout)


def _allocate_examples(batch: Batch, params: TreeParameters) -> Examples:
    sample = batch.sample
    n_classes = sample.n_classes
    if batch.uses_pair_weights and params.max_classes:
        n_classes = min(n_classes, params.max_classes)
    width = n_classes if batch.uses_pair_weights else 1
    row_unit = 1.0 if params.min_rows_in_leaf == 1 else 0.5 ** len(sample).bit_length()
    return Examples(
        n_rows=len(sample),
        n_classes=n_classes,
        labels=sample.labels,
        class_stops=np.searchsorted(sample.labels, np.arange(n_classes, dtype=np.int16), side="right"),
        width=width,
        quantized_weights=allocate_aligned_zeros(len(sample) * width + LANES, float),
        weight_scale=2.0**52 * row_unit / (1.0 + params.resample_below),  # Resampled weights sum to at most that.
        row_unit=row_unit,
        resample_thresholds=params.resample_below / np.count_nonzero(batch.membership_mask, axis=1).clip(1),
        resample_threshold=np.zeros(1),
    )


def _build_split_rules(batch: Batch, params: TreeParameters, examples: Examples) -> SplitRules:
    predicts_leaves = examples.n_classes < batch.sample.n_classes
    return SplitRules(
        criterion=params.criterion,
        random_splits=params.random_splits,
        resamples=params.resample_below > 0,
        has_bounds=params.has_bounds,
        max_features=params.max_features,
        max_depth=params.max_depth,
        max_leaves=min(params.max_leaves or examples.n_rows, examples.n_rows, 1 << min(params.max_depth, 40)),
        best_first=params.max_leaves is not None,
        min_rows_to_split=max(params.min_rows_to_split, 2 * params.min_rows_in_leaf),
        min_leaf_fraction=0.0 if params.min_rows_in_leaf == 1 else params.min_rows_in_leaf * examples.row_unit,
        min_leaf_weight=params.min_leaf_weight * examples.weight_scale,
        prunes=not predicts_leaves and not batch.stores_class_weights,  # These trees must match scikit-learn's.
        predicts_leaves=predicts_leaves,
    )


def _allocate_nodes(n_nodes: int, n_classes: int, max_categories: int) -> Nodes:
    return Nodes(
        records=np.zeros(n_nodes, NODE_DTYPE),
        class_weights=np.empty(n_nodes * n_classes),
        left_class_weights=np.empty(n_nodes * n_classes),
        queue=np.empty(n_nodes + 1, np.int64),
        members=np.empty(_INITIAL_SET_CAPACITY * max_categories, np.int32),
        member_capacity=_INITIAL_SET_CAPACITY * max_categories,
        n_members=np.zeros(1, np.int64),
    )


def _allocate_partition(examples: Examples, rules: SplitRules, max_bins: int, n_threads: int) -> Partition:
    n_segments = 2 * n_threads if rules.resamples else n_threads
    return Partition(
        n_shards=n_threads,
        n_segments=n_segments,
        rows=np.zeros(examples.n_rows + PREFETCH_DISTANCE, np.int32),
        segments=np.empty(2 * rules.max_leaves * n_segments * 2, np.int64),
        row_buffer=np.empty(examples.n_rows, np.int32),
        shard_class_weights=np.empty(n_threads * examples.n_classes),
        goes_right=np.empty(max_bins, np.uint8),
    )


def _allocate_histograms(columns: Columns, examples: Examples, params: TreeParameters, n_threads: int) -> Histograms:
    is_narrow = columns.lanes >= 0
    blocks, lanes = np.divmod(columns.lanes[is_narrow], BLOCK_WIDTH)
    n_blocks = int(blocks.max(initial=-1)) + 1
    block_bins = np.full(n_blocks, 2)
    np.maximum.at(block_bins, blocks, np.diff(columns.bin_starts)[is_narrow])
    block_columns = np.zeros(n_blocks, np.int64)
    np.maximum.at(block_columns, blocks, lanes + 1)

    block_has_sets = np.bincount(blocks, columns.has_sets[is_narrow], n_blocks) > 0

    min_rows_to_stream, min_rows_to_store = plan_histograms(
        block_bins, block_columns, columns.n_columns, params, examples.n_classes, examples.width > 1
    )
    sizes = examples.n_classes * block_bins * BLOCK_WIDTH * (min_rows_to_store <= examples.n_rows)
    slot_size = int(sizes.sum())
    n_slots = min(params.max_leaves or params.max_depth + 1, _MAX_SLOTS, _MAX_HISTOGRAM_BYTES // max(1, 8 * slot_size))
    if n_slots < 2:
        min_rows_to_stream = np.where(min_rows_to_stream < min_rows_to_store, min_rows_to_stream, NEVER)
        min_rows_to_store = np.full(n_blocks, NEVER)
        n_slots = 0
    return Histograms(
        n_blocks=n_blocks,
        block_bins=block_bins,
        block_columns=block_columns,
        block_has_sets=block_has_sets,
        min_rows_to_stream=min_rows_to_stream,
        min_rows_to_store=min_rows_to_store,
        min_rows_to_stream_any=int(min_rows_to_stream.min(initial=NEVER)),
        min_rows_to_store_any=int(min_rows_to_store.min(initial=NEVER)),
        block_starts=sizes.cumsum() - sizes,
        slot_size=slot_size,
        cells=allocate_aligned_zeros(n_slots * slot_size, float),
        free_slots=np.arange(n_slots)[::-1].copy(),
        n_free_slots=np.array([n_slots]),
        bounds=allocate_aligned_zeros(4 * n_blocks * BLOCK_WIDTH, float),
        scratch=allocate_aligned_zeros(n_threads * SCRATCH_SIZE, float),
    )


def _allocate_streaming_scratch(n_threads: int) -> StreamingScratch:
    return StreamingScratch(
        allocate_aligned_zeros(n_threads * STREAM_SIZE, np.float32),
        allocate_aligned_zeros(n_threads * MAX_THREADS, np.int64),
    )


def _allocate_column_histogram(n_classes: int, max_bins: int) -> ColumnHistogram:
    stride = max_bins + 1 + LANES
    return ColumnHistogram(
        classes=np.empty(n_classes, np.int64),
        class_indices=np.empty(n_classes, np.int64),
        totals=np.empty(n_classes),
        bins=np.empty(max_bins, np.int64),
        stride=stride,
        prefix_sums=np.zeros(n_classes * stride),
        bin_weights=np.zeros(max_bins * n_classes + LANES),
        occupied=allocate_aligned_zeros(max_bins + 64, np.uint8),
    )


def _allocate_split_scratch(n_columns: int, column_histogram: ColumnHistogram, max_categories: int) -> SplitScratch:
    return SplitScratch(
        random_state=np.zeros(1, np.int64),
        candidates=np.empty(n_columns, np.int64),
        bounds=np.empty(n_columns),
        threshold_fractions=np.zeros(n_columns),
        gains=np.zeros(column_histogram.stride),
        lane_indices=np.arange(float(LANES)),
        order=np.empty(max_categories, np.int32),
        keys=np.empty(max_categories),
        bucket_starts=np.empty(max_categories + 2, np.int32),
        ordered_prefix_sums=np.zeros(len(column_histogram.prefix_sums) if max_categories else 0),
    )


def _allocate_screening_scratch(examples: Examples, params: TreeParameters) -> ScreeningScratch:
    max_rows = min(get_max_screened_rows(params), examples.n_rows)
    return ScreeningScratch(
        max_rows=max_rows,
        candidate_indices=np.empty(BLOCK_WIDTH, np.int64),
        has_sets=np.empty(BLOCK_WIDTH, np.int32),
        code_starts=np.empty(BLOCK_WIDTH, np.int64),
        bin_starts=np.empty(BLOCK_WIDTH, np.int64),
        thresholds=np.empty(BLOCK_WIDTH),
        bounds=np.empty(BLOCK_WIDTH),
        rows=np.empty(max_rows, np.int32),
        codes=allocate_aligned_zeros(max_rows * BLOCK_WIDTH, np.int32),
        code_buffer=allocate_aligned_zeros(NARROW_BINS * BLOCK_WIDTH, np.int32),
        histogram=allocate_aligned_zeros(
            min(examples.n_classes, MAX_SCREENED_CLASSES) * NARROW_BINS * BLOCK_WIDTH, float
        ),
    )


def _allocate_sparse_entries(table: SparseBins, n_nodes: int, n_classes: int) -> SparseEntries:
    n_entries = len(table.entry_rows)
    return SparseEntries(
        n_entries=n_entries,
        rows=table.entry_rows,
        columns=table.entry_columns,
        codes=table.entry_codes,
        zero_bins=table.zero_bins,
        order=np.empty(n_entries, np.int32),
        order_buffer=np.empty(n_entries, np.int32),
        node_spans=np.empty(2 * n_nodes, np.int64),
        column_spans=np.empty(2 * len(table.features), np.int64),
        side_weights=np.empty(n_classes),
    )


def allocate_workspace(table: BinnedTable, batch: Batch, params: TreeParameters, n_threads: int) -> Workspace:
    examples = _allocate_examples(batch, params)
    columns = _build_columns(table, examples.n_rows)
    rules = _build_split_rules(batch, params, examples)
    histograms = _allocate_histograms(columns, examples, params, n_threads)
    n_nodes = 2 * rules.max_leaves
    max_bins = int(table.n_bins.max(initial=2))
    max_categories = int(table.n_bins[table.categorical].max(initial=0))
    column_histogram = _allocate_column_histogram(examples.n_classes, max_bins)
    max_items = max(histograms.n_blocks, 2 * n_threads)
    return Workspace(
        columns=columns,
        examples=examples,
        rules=rules,
        nodes=_allocate_nodes(n_nodes, examples.n_classes, max_categories),
        partition=_allocate_partition(examples, rules, max_bins, n_threads),
        histograms=histograms,
        column_histogram=column_histogram,
        split_scratch=_allocate_split_scratch(columns.n_columns, column_histogram, max_categories),
        screening=_allocate_screening_scratch(examples, params),
        job_queue=JobQueue(
            allocate_aligned_zeros(JOB_STATE_SIZE, np.int64), allocate_aligned_zeros(CLAIM_STRIDE * max_items, np.int64)
        ),
        streams=_allocate_streaming_scratch(n_threads)
        if (histograms.min_rows_to_stream < histograms.min_rows_to_store).any()
        else None,
        entries=_allocate_sparse_entries(table, n_nodes, examples.n_classes) if isinstance(table, SparseBins) else None,
    )


def expand_set_capacity(workspace: Workspace) -> Workspace:
    capacity = 4 * workspace.nodes.member_capacity
    nodes = workspace.nodes._replace(members=np.empty(capacity, np.int32), member_capacity=capacity)
    return workspace._replace(nodes=nodes)
