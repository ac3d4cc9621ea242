"""The base class of the two single-voter classifiers."""

from abc import abstractmethod
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from optiboost.boosting.config import BoostingConfig
from optiboost.data.table import Table
from optiboost.estimators.base import BoostingClassifier
from optiboost.estimators.types import TableLike
from optiboost.model.ensemble import Ensemble
from optiboost.runtime.threads import resolve_thread_count
from optiboost.sampling.order import RowOrder
from optiboost.sampling.plans import FullSample
from optiboost.training.executors import ThreadExecutor
from optiboost.training.fitting import InMemoryBackend, fit_model, read_training_data
from optiboost.training.group_structure import GroupStructure
from optiboost.training.job import TrainingJob
from optiboost.training.targets import Targets


class SingleVoterBooster(BoostingClassifier):
    """One voter, trained on every row."""

    @abstractmethod
    def _create_config(self, n_classes: int) -> BoostingConfig: ...

    @abstractmethod
    def _finalize_ensemble(self, ensemble: Ensemble) -> Ensemble:
        """Set the calibration, and warn or raise if boosting found no hypothesis."""

    def _supports_nd_input(self) -> bool:
        return False

    def _get_min_stump_leaf_weight(self) -> float:
        """Without a minimum, a class of negligible `class_weight` is still predicted in a pure tail of a column."""
        return 0.0 if self.class_weight is None else 1e-5

    def fit(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Boost the weak learner on all the rows.

        Parameters
        ----------
        X : table
            An array, a sparse matrix, a data frame or a dict of columns.
        y : array-like of shape (n_rows,)
            Labels of any type.
        sample_weight : array-like of shape (n_rows,) or None, default=None
            Their scale does not matter. Rows of weight zero are dropped.

        Returns
        -------
        self
            A failed fit leaves the previous model unchanged.
        """
        self._check_parameters()
        data = read_training_data(
            X,
            y,
            sample_weight,
            None,
            self.class_weight,
            categorical_features=self.categorical_features,
            allow_nd=self._supports_nd_input(),
        )
        backend = InMemoryBackend(data, self._create_job, ThreadExecutor(resolve_thread_count(self.n_jobs)))
        result = fit_model(backend, self.verbose, is_single_voter=True)
        assert result is not None
        self._fitted = replace(result.fitted, ensemble=self._finalize_ensemble(result.fitted.ensemble))
        return self

    def _create_job(self, table: Table, targets: Targets, _: GroupStructure) -> tuple[TrainingJob, RowOrder]:
        config = self._create_config(len(targets.classes))
        config.learner.check(table, len(targets.classes))
        row_order = RowOrder(len(table), np.flatnonzero(targets.zero_weight_mask), seed=None)
        order = row_order.shuffle_rows()
        plan = FullSample(order.n_units, 1, self._resolve_seed())
        return TrainingJob(table, targets.labels, targets.classes, targets.weighting, order, plan, (config,)), row_order
