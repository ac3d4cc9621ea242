"""The training rows of one voter group."""

from dataclasses import dataclass, field

import numpy as np

from optiboost.data.table import Table
from optiboost.runtime.memo import Memo
from optiboost.runtime.progress import ProgressMonitor


@dataclass(frozen=True)
class TrainingSample:
    """The rows of a voter group, sorted by class. No field depends on rows outside the voter group.

    This includes `classes`, which lists only the classes present in `rows` (plus a second if only one is present).
    """

    table: Table
    rows: np.ndarray  # indices into `table`
    unit_indices: np.ndarray  # the index of each row's sampling unit, in the shuffled order that sampling plans use
    labels: np.ndarray  # int16 indices into `classes`
    classes: np.ndarray  # indices into `class_names`
    class_names: np.ndarray  # the model's `classes_`
    weights: np.ndarray | None
    monitor: ProgressMonitor
    n_threads: int  # threads available to this sample
    cache: Memo = field(default_factory=Memo)  # objects that learners fit once per voter group

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def n_classes(self) -> int:
        return len(self.classes)
