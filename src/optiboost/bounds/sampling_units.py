"""The independent draws of a sample, and the mean loss under each plausible reading of them."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from optiboost.bounds.binomial import average_over_groups
from optiboost.data.sample_groups import renumber_by_first_occurrence


class MeanLoss(NamedTuple):
    rate: float
    size: int  # the number of independent draws
    excludes_common_rows: bool = False  # whether that rate is of the other rows


@dataclass(frozen=True)
class SamplingUnits:
    """Which rows count as one draw. By default, each row is one."""

    group_ids: np.ndarray | None = None  # of each row, numbered from 0 by first occurrence
    common_mask: np.ndarray | None = None  # the copies of very common rows, each of which is a unit of its own
    is_inferred: bool = False  # Inferred groups may be coincidences, in which case the loss per row applies.
    delta_fraction: float = 1.0  # 1/C if labels chose these groups from C candidates

    def select_rows(self, rows: np.ndarray) -> SamplingUnits:
        return replace(
            self,
            group_ids=None if self.group_ids is None else renumber_by_first_occurrence(self.group_ids[rows]),
            common_mask=None if self.common_mask is None else self.common_mask[rows],
        )

    def compute_row_weights(self, n_rows: int) -> list[np.ndarray]:
        """Return the rows' weights under each plausible reading, beginning with equal weights."""
        readings = [np.ones(n_rows)]
        if self.is_inferred and self.group_ids is not None:
            readings.append(1 / np.bincount(self.group_ids)[self.group_ids])
        if self.common_mask is not None and not self.common_mask.all():
            readings.append(readings[-1] * ~self.common_mask)
        return readings

    def compute_error_rate(self, is_misclassified: np.ndarray, seed: int) -> MeanLoss:
        """Like `compute_mean_loss`, but an inferred group counts the error of one random row.

        That loss is 0 or 1, which allows the exact binomial bound, and has the expectation of the group's mean.
        """
        if not self.is_inferred or self.group_ids is None:
            return self.compute_mean_loss(is_misclassified)
        order = np.random.RandomState([seed, 3]).permutation(len(self.group_ids))
        rows = order[np.unique(self.group_ids[order], return_index=True)[1]]
        loss = replace(self.select_rows(rows), group_ids=None).compute_mean_loss(is_misclassified[rows])
        n_errors_per_row = math.ceil(is_misclassified.mean() * loss.size - 1e-9)
        return max(loss, MeanLoss(n_errors_per_row / loss.size, loss.size), key=lambda reading: reading.rate)

    def compute_mean_loss(self, losses: np.ndarray) -> MeanLoss:
        """Return the largest rate and the smallest size of any reading, whose bound is at least that of each."""
        readings = [MeanLoss(*average_over_groups(losses, self.group_ids))]
        if self.is_inferred and self.group_ids is not None:
            readings.append(MeanLoss(float(losses.mean()), len(losses)))
        if self.common_mask is not None and not self.common_mask.all():
            rows = np.flatnonzero(~self.common_mask)
            readings.append(MeanLoss(*average_over_groups(losses[rows], self.select_rows(rows).group_ids), True))
        worst = max(readings, key=lambda reading: reading.rate)
        size = min(reading.size for reading in readings)
        if self.group_ids is None and worst.size > size:  # The binomial bound needs a whole number of errors.
            worst = worst._replace(rate=math.ceil(worst.rate * size - 1e-9) / size)
        return worst._replace(size=size)
