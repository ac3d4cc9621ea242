"""Row weights from `sample_weight` and `class_weight`. Each result depends only on the rows that are passed."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from optiboost.data.weights import compute_row_weights

DEFAULT_SAMPLE_WEIGHT_CAP = 2.0


class FactoredWeights(NamedTuple):
    """Row weights as the product of a per-class factor and a within-class weight."""

    log_class_factors: np.ndarray  # for each class; the largest is 0
    within_class_weights: np.ndarray | None  # for each row, or None if the weights are uniform within every class


def _compute_weight_cap(weights: np.ndarray, relative_cap: float) -> float:
    """Return the cap at which, after clipping, no row has more than `relative_cap`/√n of the total weight."""
    max_fraction = relative_cap / math.sqrt(len(weights))
    if weights.max() <= max_fraction * weights.sum():
        return math.inf
    sorted_weights = np.sort(weights)[::-1]
    suffix_sums = sorted_weights[::-1].cumsum()[::-1]
    n_clipped = np.arange(math.ceil(1 / max_fraction))
    caps = max_fraction * suffix_sums[n_clipped] / (1 - max_fraction * n_clipped)
    return float(caps[np.argmax(sorted_weights[n_clipped] <= caps)])


def _clip_dominant_weights(labels: np.ndarray, weights: np.ndarray, relative_cap: float) -> np.ndarray:
    """Clip weights that dominate their class, which would reduce its effective sample size to a few rows."""
    weights_by_class = np.split(weights[np.argsort(labels, kind="stable")], np.bincount(labels).cumsum()[:-1])
    caps = np.array(
        [
            _compute_weight_cap(weights_of_class, relative_cap) if len(weights_of_class) else math.inf
            for weights_of_class in weights_by_class
        ]
    )
    return np.minimum(weights, caps[labels])


@dataclass(frozen=True)
class Weighting:
    sample_weight: np.ndarray | None = None  # for each row of the table
    class_weight: np.ndarray | str | None = None
    sample_weight_cap: float = DEFAULT_SAMPLE_WEIGHT_CAP

    @property
    def is_uniform(self) -> bool:
        return self.sample_weight is None and self.class_weight is None

    def select_rows(self, rows: np.ndarray) -> Weighting:
        return replace(self, sample_weight=None if self.sample_weight is None else self.sample_weight[rows])

    def compute_weights(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
        """Return the unclipped weights of `rows`. In all these methods, `labels` are the labels of `rows`."""
        return compute_row_weights(labels, self.select_rows(rows).sample_weight, self.class_weight)

    def compute_clipped_weights(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
        """Return the weights of `rows`, clipping any that would dominate its class."""
        weights = self.select_rows(rows).sample_weight
        if weights is not None:
            weights = _clip_dominant_weights(labels, (weights / weights.max()).clip(1e-300), self.sample_weight_cap)
        return compute_row_weights(labels, weights, self.class_weight)

    def count_clipped_rows(self, rows: np.ndarray, labels: np.ndarray) -> int:
        if self.sample_weight is None:
            return 0
        weights = (self.sample_weight[rows] / self.sample_weight[rows].max()).clip(1e-300)
        return int((_clip_dominant_weights(labels, weights, self.sample_weight_cap) < weights * (1 - 1e-9)).sum())

    def factorize_weights(self, rows: np.ndarray, labels: np.ndarray, n_classes: int) -> FactoredWeights:
        """Factorize the clipped weights. A class that is absent from `rows` gets the minimum factor."""
        weights = self.compute_clipped_weights(rows, labels)
        if weights is None:
            return FactoredWeights(np.zeros(n_classes), None)
        counts = np.bincount(labels, minlength=n_classes)
        class_factors = np.bincount(labels, weights, n_classes) / counts.clip(1)
        class_factors[counts == 0] = class_factors[counts > 0].min()
        within_class_weights = weights / class_factors[labels]
        is_uniform = np.allclose(within_class_weights, 1.0, rtol=0, atol=1e-9)
        return FactoredWeights(
            np.log(class_factors / class_factors.max()),
            None if is_uniform else within_class_weights / within_class_weights.max(),
        )
