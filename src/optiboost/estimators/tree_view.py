"""An adapter that gives a fast-path tree the interface of scikit-learn's `DecisionTreeClassifier`."""

from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.special import entr
from sklearn.metrics import accuracy_score

from optiboost.learners.tree.hypotheses import Forest
from optiboost.model.fitted import FittedModel
from optiboost.model.voters import Voters, WeightedHypotheses

_NO_CHILD = -1
_UNDEFINED = -2


@dataclass(frozen=True, repr=False, eq=False)
class TreeView:
    """A read-only view of one fitted tree. Its attributes are computed lazily."""

    _model: FittedModel
    _tree_index: int
    criterion: str
    random_state: int

    @cached_property
    def _tree(self) -> Forest:
        forest = self._model.ensemble.voters.components[0].hypotheses
        assert isinstance(forest, Forest)
        return forest.select(np.array([self._tree_index]))

    @property
    def classes_(self) -> np.ndarray:
        return self._model.classes

    @property
    def n_features_in_(self) -> int:
        return self._model.encoder.n_columns

    @property
    def feature_importances_(self) -> np.ndarray:
        encoder = self._model.encoder
        return np.bincount(
            encoder.source_columns, self._tree.compute_importances(np.ones(1), encoder.n_encoded_columns)
        )

    def predict(self, X: Any) -> np.ndarray:
        offsets = np.zeros_like(self._model.ensemble.voters.offsets)
        single_tree_voter = Voters(offsets, (WeightedHypotheses(self._tree, np.zeros(1, np.int64), np.ones(1)),))
        return self.classes_[single_tree_voter.predict_classes(self._model.encoder.transform(X))]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return accuracy_score(y, self.predict(X), sample_weight=sample_weight)

    def get_depth(self) -> int:
        return int(self._tree.depths[0])

    def get_n_leaves(self) -> int:
        return int(self._tree.sizes[0] + 1) // 2

    @cached_property
    def tree_(self) -> SimpleNamespace:
        """The arrays of scikit-learn's `tree_`, with nodes in its depth-first order."""
        tree = self._tree
        node_order = []
        stack = [0]
        while stack:
            node_order.append(stack.pop())
            if tree.left[node_order[-1]]:
                stack += [tree.left[node_order[-1]] + 1, tree.left[node_order[-1]]]
        new_indices = np.argsort(node_order)
        left = tree.left[node_order]
        is_split = left > 0
        weights = tree.class_weights[node_order, : len(self.classes_)]
        class_fractions = weights / weights.sum(axis=1, keepdims=True)
        return SimpleNamespace(
            node_count=len(node_order),
            max_depth=self.get_depth(),
            n_leaves=self.get_n_leaves(),
            n_features=self._model.encoder.n_encoded_columns,  # Calendar parts come after the input's columns.
            n_outputs=1,
            n_classes=np.array([len(self.classes_)]),
            children_left=np.where(is_split, new_indices[left], _NO_CHILD),
            children_right=np.where(is_split, new_indices[(left + 1) * is_split], _NO_CHILD),
            feature=np.where(is_split, tree.feature[node_order], _UNDEFINED).astype(np.intp),
            threshold=np.where(
                is_split, np.where(tree.set_size[node_order] > 0, np.nan, tree.threshold[node_order]), _UNDEFINED
            ),
            missing_go_to_left=(is_split & ~tree.missing_right[node_order]).astype(np.uint8),
            right_levels=[self._get_right_categories(node) for node in node_order],
            value=class_fractions[:, None, :],
            impurity=1 - (class_fractions**2).sum(axis=1)
            if self.criterion == "gini"
            else entr(class_fractions).sum(axis=1) / np.log(2),
            n_node_samples=tree.n_rows[node_order].astype(np.intp),
            weighted_n_node_samples=weights.sum(axis=1),
        )

    def _get_right_categories(self, node: int) -> list[str]:
        tree = self._tree
        codes = tree.members[tree.set_starts[node] : tree.set_starts[node + 1]]
        return [self._model.encoder.categories[tree.feature[node]][code] for code in codes]

    def __repr__(self) -> str:
        return f"TreeView(depth={self.get_depth()}, leaves={self.get_n_leaves()})"
