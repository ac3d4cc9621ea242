"""The holdout split and the schedule of validation samples. Both are independent of feature values and labels."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

_MAX_HOLDOUT_SIZE = 5_000
_BUDGET_DELTA_FRACTION = 0.9
# Users tend to stop at round label counts, so multiples of 10 and 50 get a larger fraction of δ.
_DELTA_FRACTION_BY_STEP = {1: 0.25, 10: 0.25, 50: 0.5}
_MEDIAN_LABEL_COUNT = 500


@dataclass(frozen=True)
class HoldoutSplit:
    """A seeded split of a pool's indices into holdout rows and query candidates, each in random order."""

    indices: np.ndarray
    candidate_indices: np.ndarray
    validation_fraction: Fraction

    @classmethod
    def draw(cls, group_ids: np.ndarray, validation_fraction: float, seed: int) -> HoldoutSplit:
        """Hold out entire groups, represented by one random row each. `group_ids` are consecutive from 0."""
        # NumPy guarantees that RandomState's stream is stable, and a labelling job may span an upgrade.
        rng = np.random.RandomState([seed, len(group_ids)])
        n_groups = int(group_ids.max()) + 1
        fraction = Fraction(validation_fraction).limit_denominator(1000)
        holdout_groups = rng.permutation(n_groups)[: min(int(fraction * n_groups), _MAX_HOLDOUT_SIZE)]
        order = rng.permutation(len(group_ids))
        is_holdout = np.isin(group_ids[order], holdout_groups)
        holdout_rows = order[is_holdout]
        sorted_groups, first_indices = np.unique(group_ids[holdout_rows], return_index=True)
        return cls(
            holdout_rows[first_indices][np.searchsorted(sorted_groups, holdout_groups)], order[~is_holdout], fraction
        )

    def count_validation_samples(self, n_queried: int) -> int:
        """Count the leading holdout rows that are validation samples when `n_queried` candidates are labelled."""
        return min(int(n_queried * self.validation_fraction / (1 - self.validation_fraction)), len(self.indices))

    def count_batch_queries(self, batch_size: int, n_queried: int, is_available: np.ndarray) -> int:
        """Count the queries that fit in a batch together with the validation samples that they require.

        `is_available` masks the pool's rows that are neither labelled nor skipped.
        """
        n_pending_validation = np.append(0, np.cumsum(is_available[self.indices]))
        n_new = min(batch_size, int(is_available[self.candidate_indices].sum()))
        while n_new and n_new + n_pending_validation[self.count_validation_samples(n_queried + n_new)] > batch_size:
            n_new -= 1
        return n_new

    def count_budget_queries(self, budget: int) -> int:
        """Return the maximum number of queries that fit in `budget` together with their validation samples."""
        n_queried = min(budget, len(self.candidate_indices))
        while n_queried + self.count_validation_samples(n_queried) > budget:
            n_queried -= 1
        return n_queried

    def compute_delta_fraction(self, n_queried: int, budget: int | None) -> float:
        """Return the fraction of δ allocated to this round. Its sum over all `n_queried` is at most 1."""
        n_labels = n_queried + self.count_validation_samples(n_queried)
        fraction = sum(
            weight * (_compute_tail_fraction(n_labels - step) - _compute_tail_fraction(n_labels))
            for step, weight in _DELTA_FRACTION_BY_STEP.items()
            if n_labels and n_labels % step == 0
        )
        if budget is None:
            return fraction
        return (1 - _BUDGET_DELTA_FRACTION) * fraction + _BUDGET_DELTA_FRACTION * (
            n_queried == self.count_budget_queries(budget)
        )


def _compute_tail_fraction(n_labels: int) -> float:
    return _MEDIAN_LABEL_COUNT / (_MEDIAN_LABEL_COUNT + n_labels)
