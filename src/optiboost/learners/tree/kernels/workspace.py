"""The data structures that the kernels read and write while growing one tree.

Rows are sorted by class. Their weights are quantized to integers and stored as floats, so sums are exact in any
order: a sibling's histogram is a subtraction, and the thread count cannot change a result. When leaves need a minimum
row count, each quantized weight also includes a small fraction, `row_unit`, so that the fractional part of a sum
encodes its row count.

Inside a kernel, each numeric array is a pointer to its first element.
"""

from typing import NamedTuple

import numpy as np

GINI, ENTROPY, EDGE = range(3)
PREFETCH_DISTANCE = 32  # The rows of a deep node are scattered in memory, so they are prefetched this many rows ahead.
MAX_THREADS = 16
NO_SLOT = -1
NO_GAIN = -1.0
TIE_FACTOR = (
    1.0 + 1e-11
)  # Gains within this ratio count as equal, so that rounding errors do not decide between splits.

NODE_DTYPE = np.dtype(
    [
        ("threshold", "f8"),
        ("gain", "f8"),  # NO_GAIN while no split is known
        ("column", "i4"),
        ("candidate_index", "i4"),  # index of `column` among the node's candidates
        ("left", "i4"),  # 0 in a leaf; the right child follows the left
        ("label", "i4"),
        ("n_rows", "i4"),  # excluding passive rows
        ("depth", "i4"),
        ("slot", "i4"),  # index of the slot that stores its histograms
        ("histogram_rows", "i4"),  # the row count that determines which blocks have a histogram
        ("split_bin", "i4"),  # the last bin that goes left
        ("set_start", "i4"),  # start of the slice of `members` that goes right, for a categorical column
        ("set_size", "i4"),
        ("missing_right", "i2"),  # -1 if the node has no missing value
        ("splittable", "i2"),
    ]
)


class Columns(NamedTuple):
    """The binned table, as `optiboost.learners.tree.binning` describes it."""

    n_columns: int
    categorical: np.ndarray
    has_sets: np.ndarray  # whether it is categorical, with category sets that no threshold on its codes can express
    bin_starts: np.ndarray
    bin_min: np.ndarray
    bin_max: np.ndarray
    codes: np.ndarray
    code_starts: np.ndarray
    lanes: np.ndarray


class Examples(NamedTuple):
    """The labels and weights of the training rows."""

    n_rows: int
    n_classes: int
    labels: np.ndarray  # not used with costs
    class_stops: np.ndarray  # exclusive end row of each class
    width: int  # weights per row: 1 or, with costs, one per class
    quantized_weights: np.ndarray  # rows × width
    weight_scale: float
    row_unit: float
    resample_thresholds: np.ndarray  # for each voter, the weight below which a row is resampled
    resample_threshold: np.ndarray  # one element: the threshold of the current voter


class SplitRules(NamedTuple):
    """Which splits are allowed, and how they are chosen."""

    criterion: int
    random_splits: bool
    resamples: bool
    has_bounds: bool  # whether upper bounds on the gain can exclude columns
    max_features: int
    max_depth: int
    max_leaves: int
    best_first: bool
    min_rows_to_split: int
    min_leaf_fraction: float  # minimum row count of a leaf, times `row_unit`
    min_leaf_weight: float
    prunes: bool  # whether a split is removed if all its leaves have the same label
    predicts_leaves: bool  # whether predictions are leaf indices instead of labels


class Nodes(NamedTuple):
    """The nodes of the tree that is being grown."""

    records: np.ndarray  # of NODE_DTYPE
    class_weights: np.ndarray  # nodes × classes
    left_class_weights: np.ndarray  # the same for the left side of each node's split
    queue: np.ndarray  # the nodes waiting to be split; after growth, all nodes in the order in which they are saved
    members: np.ndarray  # the bins of all category sets
    member_capacity: int
    n_members: np.ndarray  # one element, which exceeds `member_capacity` if a set did not fit


class Partition(NamedTuple):
    """The rows of each node. Rows are divided into one shard per thread, and a node has one segment per shard.

    With resampling, a node has a second segment per shard for its passive rows.
    """

    n_shards: int
    n_segments: int
    rows: np.ndarray  # padded by PREFETCH_DISTANCE
    segments: np.ndarray  # nodes × n_segments × (start, stop) in `rows`
    row_buffer: np.ndarray
    shard_class_weights: np.ndarray  # shards × classes
    goes_right: np.ndarray  # for each bin of the current split or category set


class Histograms(NamedTuple):
    """The quantized weight of each class in each bin, for blocks of narrow columns."""

    n_blocks: int
    block_bins: np.ndarray  # maximum bin count over the block's columns
    block_columns: np.ndarray  # column count of each block
    block_has_sets: np.ndarray
    min_rows_to_stream: np.ndarray  # minimum node size at which a block's histogram is built, for its bounds
    min_rows_to_store: np.ndarray  # minimum node size at which it is also stored
    min_rows_to_stream_any: int  # minima of those two arrays over all blocks
    min_rows_to_store_any: int
    block_starts: np.ndarray  # within a slot
    slot_size: int
    cells: np.ndarray  # slots × blocks × classes × bins × BLOCK
    free_slots: np.ndarray
    n_free_slots: np.ndarray  # one element
    bounds: np.ndarray  # 2 siblings × (thresholds, sets) × lanes: upper bound on each column's gain
    scratch: np.ndarray  # threads × SCRATCH_SIZE


class StreamingScratch(NamedTuple):
    """Scratch space for histograms that are not stored."""

    scratch: np.ndarray  # threads × STREAM_SIZE, in single precision
    cursors: np.ndarray  # threads × MAX_THREADS


class ColumnHistogram(NamedTuple):
    """The histogram of one column in one node, restricted to the classes and bins that occur in the node."""

    classes: np.ndarray
    class_indices: np.ndarray  # the inverse of `classes`
    totals: np.ndarray  # the node's quantized weight in each class
    bins: np.ndarray  # ascending
    stride: int
    prefix_sums: np.ndarray  # classes × stride: the weight in the first 0, 1, 2, … of `bins`
    bin_weights: np.ndarray  # all bins × classes, zero between uses
    occupied: np.ndarray  # one byte per bin, zero between uses


class SplitScratch(NamedTuple):
    """Scratch space for choosing a node's split."""

    random_state: np.ndarray  # one element
    candidates: np.ndarray  # columns, in the order drawn
    bounds: np.ndarray  # upper bound on each candidate's gain
    threshold_fractions: np.ndarray  # with random splits, each candidate's threshold as a fraction of its range
    gains: np.ndarray  # of each split of one column
    lane_indices: np.ndarray  # 0.0, 1.0, …
    order: np.ndarray  # permutation of a categorical column's `ColumnHistogram.bins`
    keys: np.ndarray  # sort keys of `order`
    bucket_starts: np.ndarray
    ordered_prefix_sums: np.ndarray  # `ColumnHistogram.prefix_sums` in that order


class ScreeningScratch(NamedTuple):
    """Scratch space for bounding the gains of up to eight columns of a small node, one column per lane."""

    max_rows: int
    candidate_indices: np.ndarray  # index of each lane's column among the candidates
    has_sets: np.ndarray
    code_starts: np.ndarray
    bin_starts: np.ndarray
    thresholds: np.ndarray
    bounds: np.ndarray
    rows: np.ndarray  # the node's rows
    codes: np.ndarray  # those rows × lanes
    code_buffer: np.ndarray
    histogram: np.ndarray  # the node's classes × bins × lanes


class SparseEntries(NamedTuple):
    """A sparse table's stored values, sorted by column and value, and which of them each node has."""

    n_entries: int
    rows: np.ndarray
    columns: np.ndarray
    codes: np.ndarray
    zero_bins: np.ndarray  # for each column
    order: np.ndarray  # entry indices, grouped by node
    order_buffer: np.ndarray
    node_spans: np.ndarray  # nodes × (start, stop) in `order`
    column_spans: np.ndarray  # columns × (start, stop) in `order`, for the current node
    side_weights: np.ndarray  # for each class


class JobQueue(NamedTuple):
    """Job state shared by the threads that grow one tree. See `optiboost.learners.tree.kernels.jobs`."""

    state: np.ndarray
    claims: np.ndarray  # a cache line for each item of the job


class Workspace(NamedTuple):
    columns: Columns
    examples: Examples
    rules: SplitRules
    nodes: Nodes
    partition: Partition
    histograms: Histograms
    column_histogram: ColumnHistogram
    split_scratch: SplitScratch
    screening: ScreeningScratch
    job_queue: JobQueue
    # Functions take these two as arguments, so that their code is not compiled where they are None.
    streams: StreamingScratch | None
    entries: SparseEntries | None
