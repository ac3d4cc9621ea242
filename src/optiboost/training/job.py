"""The data and settings of one fit, which are all that an executor needs to run its tasks."""

import sys
from dataclasses import dataclass, field, replace

import numpy as np

from optiboost.boosting.config import BoostingConfig
from optiboost.data.table import Table
from optiboost.runtime.memo import Memo
from optiboost.sampling.order import ShuffledRows
from optiboost.sampling.plans import SamplingPlan, VoterGroup
from optiboost.training.rare_categories import RareCategoryRule
from optiboost.training.weighting import Weighting


@dataclass(frozen=True)
class TrainingJob:
    """A job from `extract_block` holds one block of the shuffled order, and can run only tasks within that block."""

    table: Table
    labels: np.ndarray  # for each row of the table
    class_names: np.ndarray
    weighting: Weighting
    order: ShuffledRows
    plan: SamplingPlan
    configs: tuple[BoostingConfig, ...]
    # True in the default model: each voter group calibrates its scores, and class weights apply there, not in boosting.
    calibrates_voter_groups: bool = False
    votes_by_voter_group: bool = False
    rare_category_rule: RareCategoryRule | None = None
    cache: Memo = field(default_factory=Memo)

    def __sizeof__(self) -> int:
        # Dask uses this to decide what to spill to disk, and whether to move the data or the task.
        arrays = (self.labels, self.order.rows, self.weighting.sample_weight)
        return self.table_bytes + sum(array.nbytes for array in arrays if array is not None)

    @property
    def rows(self) -> np.ndarray:
        """The table's rows in their shuffled order."""
        return self.order.rows

    @property
    def table_bytes(self) -> int:
        values = self.table.values
        if self.table.is_sparse:
            return values.data.nbytes + values.indices.nbytes
        samples = [texts[:: max(1, len(texts) // 1000)] for texts in self.table.texts.values()]
        bytes_per_row = sum(sum(map(sys.getsizeof, texts)) // max(1, len(texts)) for texts in samples)
        return values.nbytes + bytes_per_row * len(self.table)

    @property
    def n_scores(self) -> int:
        """The number of classes that a voter scores, which is at least 2."""
        return max(2, len(self.class_names))

    @property
    def voter_groups(self) -> list[VoterGroup]:
        return self.cache.get_or_compute("voter_groups", self.plan.get_voter_groups)

    @property
    def n_rows_per_voter_group(self) -> int:
        """The approximate number of training rows of a voter group."""
        return self.plan.count_max_training_units() * len(self.rows) // self.order.n_units

    def get_voter_group_rows(self, voter_group: VoterGroup) -> np.ndarray:
        return np.concatenate([self.order.get_rows(block) for block in voter_group.training_ranges])

    def extract_block(self, block: range) -> TrainingJob:
        """Return a job restricted to `block`. The caller must fill in the table with the block's rows, in order."""
        rows = self.order.get_rows(block)
        return replace(
            self,
            table=self.table.select_rows(slice(0)),
            labels=self.labels[rows],
            weighting=self.weighting.select_rows(rows),
            order=self.order.select_block(block),
            cache=Memo(),
        )
