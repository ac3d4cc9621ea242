"""Tree parameters, resolved to numeric values."""

from dataclasses import dataclass

from optiboost.learners.tree.kernels.workspace import GINI


@dataclass(frozen=True)
class TreeParameters:
    criterion: int
    max_depth: int
    max_leaves: int | None
    max_features: int
    min_rows_in_leaf: int = 1
    min_rows_to_split: int = 2
    min_leaf_weight: float = 0.0
    random_splits: bool = False
    resample_below: float = 0.0
    max_classes: int | None = None  # With costs, the number of classes sampled for each tree.

    @property
    def has_bounds(self) -> bool:
        return self.criterion == GINI
