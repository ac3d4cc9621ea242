"""The built-in stump and tree learners."""

import math
from numbers import Integral
from typing import Any

from optiboost.data.table import Table
from optiboost.learners.base import Batch, HypothesisSearch, Learner
from optiboost.learners.tree.batched_stumps import StumpSearch, supports_batched_stumps
from optiboost.learners.tree.binning import get_binned_table
from optiboost.learners.tree.binning.tables import DenseBins
from optiboost.learners.tree.kernels.workspace import EDGE, ENTROPY, GINI
from optiboost.learners.tree.parameters import TreeParameters
from optiboost.learners.tree.search import TreeSearch
from optiboost.runtime.validation import validate_parameter
from optiboost.runtime.vectors import LANES

_NODE_BYTES = 60  # The stored node and its layout for prediction.
_UNLIMITED = 1 << 30
_CRITERIA = {"gini": GINI, "entropy": ENTROPY, "log_loss": ENTROPY}


class Stump(Learner):
    """The decision stump of largest edge.

    Parameters
    ----------
    max_bins : int or None, default=255
        Maximum number of bins for a numeric column. None tries every threshold, and makes each voter depend on
        its own rows alone, as the paper's theorem requires.
    min_weight_fraction_leaf : float, default=0.0
        Minimum fraction of the total weight on either side.

    Examples
    --------
    >>> from optiboost import AdaBoostStarClassifier, Stump
    >>> model = AdaBoostStarClassifier(Stump()).fit([[1], [2], [3], [4]], ["low", "low", "high", "high"])
    >>> model.predict([[0], [9]]).tolist()
    ['low', 'high']
    """

    lanes = LANES
    uses_spare_threads = True

    def __init__(self, max_bins: int | None = 255, *, min_weight_fraction_leaf: float = 0.0) -> None:
        self.max_bins = max_bins
        self.min_weight_fraction_leaf = min_weight_fraction_leaf

    def check(self, table: Table, n_classes: int) -> None:
        validate_parameter("max_bins", self.max_bins, None, minimum=2)
        validate_parameter("min_weight_fraction_leaf", self.min_weight_fraction_leaf, interval="[0, 0.5]")

    def start(self, batch: Batch) -> HypothesisSearch:
        table = get_binned_table(batch.sample, self.max_bins)
        can_batch = not batch.is_single_voter and not self.min_weight_fraction_leaf
        if can_batch and isinstance(table, DenseBins) and supports_batched_stumps(table, batch.sample):
            return StumpSearch(table, batch)
        params = TreeParameters(
            criterion=EDGE,
            max_depth=1,
            max_leaves=None,
            max_features=len(table.features),
            min_leaf_weight=float(self.min_weight_fraction_leaf),
        )
        return TreeSearch(table, batch, params)

    def batch_size(self, table: Table, n_rows: int, n_classes: int) -> int:
        # Enough work per round to amortise Python overhead, while the weights still fit in the cache.
        return LANES * max(1, 48_000 // n_rows) if n_classes == 2 else 1

    def needs_pairs(self, n_classes: int) -> bool:
        return True

    def hypothesis_bytes(self, n_rows: int, n_classes: int) -> int:
        return 3 * _NODE_BYTES


class Tree(Learner):
    """A decision tree grown on histograms. Parameters mean what they do in scikit-learn's trees.

    In a margin booster, a split whose leaves all predict one class is removed, which changes no prediction.

    Parameters
    ----------
    max_depth : int or None, default=3
        Maximum number of splits from the root to a leaf.
    max_leaf_nodes : int or None, default=None
        If not None, the tree is grown best-first, up to this number of leaves.
    min_samples_leaf : int or float, default=1
        Minimum number, or fraction, of rows in a leaf.
    min_samples_split : int or float, default=2
        Minimum number, or fraction, of rows required to split a node.
    min_weight_fraction_leaf : float, default=0.0
        Minimum fraction of the total weight in a leaf.
    max_features : int, float, "sqrt", "log2" or None, default=None
        Number of columns evaluated at each node. Columns that are constant in the node do not count.
    criterion : "gini", "entropy" or "log_loss", default="gini"
        The impurity that splits reduce. "gini" is the fastest.
    splitter : "best" or "random", default="best"
        Whether each column's candidate is its best split or a random split.
    max_bins : int or None, default=255
        Maximum number of bins for a numeric column; None tries every threshold. It does not limit categories.
    resample_below : float, default=0.0
        A weight threshold, as a multiple of the mean weight. Each tree samples a row below it with probability
        proportional to the row's weight, and then uses the threshold as its weight. At 1, deep trees are about a
        third smaller and faster to grow. Limits on row counts apply only to the sampled rows.

    Examples
    --------
    >>> from optiboost import AdaBoostStarClassifier, Tree
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> AdaBoostStarClassifier(Tree(max_depth=2)).fit(X, [0, 1, 1, 0]).predict(X).tolist()
    [0, 1, 1, 0]
    """

    uses_spare_threads = True

    def __init__(
        self,
        max_depth: int | None = 3,
        *,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: float = 1,
        min_samples_split: float = 2,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        criterion: str = "gini",
        splitter: str = "best",
        max_bins: int | None = 255,
        resample_below: float = 0.0,
    ) -> None:
        self.max_depth = max_depth
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_leaf = min_samples_leaf
        self.min_samples_split = min_samples_split
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.criterion = criterion
        self.splitter = splitter
        self.max_bins = max_bins
        self.resample_below = resample_below

    def check(self, table: Table, n_classes: int) -> None:
        validate_parameter("max_depth", self.max_depth, None, minimum=1)
        validate_parameter("max_leaf_nodes", self.max_leaf_nodes, None, minimum=2)
        validate_parameter("min_samples_leaf", self.min_samples_leaf, minimum=1, interval="(0, 1)")
        fraction_interval = None if isinstance(self.min_samples_split, Integral) else "(0, 1]"
        validate_parameter("min_samples_split", self.min_samples_split, minimum=2, interval=fraction_interval)
        validate_parameter("max_features", self.max_features, None, "sqrt", "log2", minimum=1, interval="(0, 1]")
        validate_parameter("min_weight_fraction_leaf", self.min_weight_fraction_leaf, interval="[0, 0.5]")
        validate_parameter("criterion", self.criterion, *_CRITERIA)
        validate_parameter("splitter", self.splitter, "best", "random")
        validate_parameter("max_bins", self.max_bins, None, minimum=2)
        validate_parameter("resample_below", self.resample_below, interval="[0, 100]")

    def _resolve_max_features(self, n_columns: int) -> int:
        max_features: Any = self.max_features
        if max_features is None or isinstance(max_features, Integral):
            return min(int(max_features or n_columns), n_columns)
        counts_by_name = {"sqrt": math.sqrt(n_columns), "log2": math.log2(n_columns or 1)}
        return max(1, int(counts_by_name[max_features] if max_features in counts_by_name else max_features * n_columns))

    def start(self, batch: Batch) -> HypothesisSearch:
        def resolve_row_count(count_or_fraction: float) -> int:
            count = (
                count_or_fraction
                if isinstance(count_or_fraction, Integral)
                else math.ceil(count_or_fraction * len(batch.sample))
            )
            return min(int(count), _UNLIMITED)

        table = get_binned_table(batch.sample, self.max_bins)
        params = TreeParameters(
            criterion=_CRITERIA[self.criterion],
            max_depth=min(int(self.max_depth or _UNLIMITED), _UNLIMITED),
            max_leaves=self.max_leaf_nodes and int(self.max_leaf_nodes),
            max_features=self._resolve_max_features(len(table.features)),
            min_rows_in_leaf=resolve_row_count(self.min_samples_leaf),
            min_rows_to_split=resolve_row_count(self.min_samples_split),
            min_leaf_weight=float(self.min_weight_fraction_leaf),
            random_splits=self.splitter == "random",
            resample_below=float(self.resample_below),
            max_classes=max(LANES, self._get_max_leaves()),  # A tree predicts no more classes than it has leaves.
        )
        return TreeSearch(table, batch, params)

    def _get_max_leaves(self) -> int:
        return min(self.max_leaf_nodes or _UNLIMITED, 2 ** min(self.max_depth or 30, 30))

    def batch_size(self, table: Table, n_rows: int, n_classes: int) -> int:
        return max(1, 400_000 // (n_rows * (table.values.shape[1] + n_classes)))

    def needs_pairs(self, n_classes: int) -> bool:
        return self._get_max_leaves() < 8 * n_classes

    def hypothesis_bytes(self, n_rows: int, n_classes: int) -> int:
        # A voter has only some of the rows, and pruning halves a deep tree.
        return _NODE_BYTES * min(2 * self._get_max_leaves(), n_rows // max(4, int(self.min_samples_leaf)) + 4)
