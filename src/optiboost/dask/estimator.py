"""The optimal learner on a Dask cluster."""

import os
from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Any, Literal, Self

import dask
import numpy as np
from distributed import Client
from numpy.typing import ArrayLike

from optiboost.dask.blocks import concatenate_blocks, make_delayed, to_row_blocks
from optiboost.dask.capacity import check_worker_memory, compute_min_partitions
from optiboost.dask.cluster import ClusterSession, open_session
from optiboost.dask.executors import ReplicatedExecutor
from optiboost.dask.lazy import predict_lazily
from optiboost.dask.metadata import collect_metadata
from optiboost.dask.partitioned_backend import PartitionedBackend
from optiboost.dask.row_order import check_dask_alignment
from optiboost.data.labels import lookup_class_indices
from optiboost.data.table import Table
from optiboost.data.weights import check_sample_weight
from optiboost.estimators.base import copy_with_distribution
from optiboost.estimators.optimal import OptimalBoostClassifier
from optiboost.estimators.types import AnyLearner, Auto, ClassWeight, Columns, RandomState, TableLike, Verbose
from optiboost.runtime import limits
from optiboost.sampling.order import RowOrder
from optiboost.training.fitting import TrainingData
from optiboost.training.group_structure import GroupStructure
from optiboost.training.job import TrainingJob
from optiboost.training.resources import check_resources
from optiboost.training.targets import read_targets


def _compute_tasks(tasks: list[Any]) -> Any:
    return dask.compute(*tasks)


def _gather_inputs(cluster: ClusterSession, *inputs: Any) -> list[Any]:
    """Load the inputs into memory. Collections are computed together, so that their rows stay aligned."""
    blocks_by_input = [
        to_row_blocks(input_data) if dask.is_dask_collection(input_data) else [] for input_data in inputs
    ]
    results = iter(cluster.compute([make_delayed(copy)(block) for blocks in blocks_by_input for block in blocks]))
    pairs = zip(inputs, blocks_by_input, strict=True)
    return [
        concatenate_blocks([next(results) for _ in blocks]) if blocks else input_data for input_data, blocks in pairs
    ]


class DaskOptimalBoostClassifier(OptimalBoostClassifier):
    """`OptimalBoostClassifier`, trained on a Dask cluster. The model is the same as a local fit's.

    It also takes Dask arrays and data frames, and predicts lazily for them. With `sampling="partition"` no
    process holds all their rows; with other sampling, the client and every worker do.

    Parameters
    ----------
    estimator, n_voters, sampling, n_estimators, nu, gamma, step, weight_cap, max_samples : optional
        The voters and their boosting, as in `optiboost.OptimalBoostClassifier`.
    categorical_features, text_features, text_model, id_features, independent_rows, shuffle, class_weight : optional
        How the table is encoded and weighted, likewise.
    sample_weight_cap, n_jobs, random_state, verbose, warm_start : optional
        Likewise. `n_jobs` applies only to predictions on in-memory data, since workers have their own threads.
    client : distributed.Client, str or None, default=None
        A client, or a scheduler's address. None is the current client. A client object is not pickled.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted. It has the other attributes of `optiboost.OptimalBoostClassifier` too.

    Examples
    --------
    >>> from optiboost.dask import DaskOptimalBoostClassifier
    >>> DaskOptimalBoostClassifier(sampling="partition").to_local()
    OptimalBoostClassifier(sampling='partition')
    """

    __module__ = "optiboost.dask"  # Pickles refer to the public import path.

    # scikit-learn reads the parameters from the signature, so they must be listed explicitly.
    def __init__(
        self,
        estimator: AnyLearner | Sequence[AnyLearner] | None = None,
        n_voters: int | Literal["auto", "all"] = "auto",
        *,
        sampling: Literal["hanneke", "partition", "bootstrap"] = "hanneke",
        n_estimators: int | Auto = "auto",
        nu: float | Auto = "auto",
        gamma: float | None = None,
        step: Literal["star", "adaboost"] = "star",
        weight_cap: float | Auto | None = "auto",
        max_samples: float = 1.0,
        categorical_features: Columns = "auto",
        text_features: Columns | None = "auto",
        text_model: str | os.PathLike[str] | None = None,
        id_features: Columns | None = "auto",
        independent_rows: bool = False,
        shuffle: bool = True,
        class_weight: ClassWeight = None,
        sample_weight_cap: float | Auto | None = "auto",
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: Verbose = "auto",
        warm_start: bool = False,
        client: Client | str | None = None,
    ) -> None:
        super().__init__(
            estimator,
            n_voters,
            sampling=sampling,
            n_estimators=n_estimators,
            nu=nu,
            gamma=gamma,
            step=step,
            weight_cap=weight_cap,
            max_samples=max_samples,
            categorical_features=categorical_features,
            text_features=text_features,
            text_model=text_model,
            id_features=id_features,
            independent_rows=independent_rows,
            shuffle=shuffle,
            class_weight=class_weight,
            sample_weight_cap=sample_weight_cap,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
            warm_start=warm_start,
        )
        self.client = client

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "client": self.client if isinstance(self.client, str) else None}

    def __sklearn_clone__(self) -> Self:
        cloned = super(DaskOptimalBoostClassifier, copy(self)).__sklearn_clone__()
        return cloned.set_params(client=self.client)

    def to_local(self) -> OptimalBoostClassifier:
        """Return a plain `OptimalBoostClassifier`, which needs no Dask, with the same parameters and fitted model.

        Returns
        -------
        OptimalBoostClassifier
        """
        local_estimator = OptimalBoostClassifier()
        local_estimator.__dict__ = {name: value for name, value in vars(self).items() if name != "client"}
        return local_estimator

    def fit(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Train on the cluster.

        Parameters
        ----------
        X : table
            Anything that `OptimalBoostClassifier` takes, or a Dask array or data frame.
        y, sample_weight, groups : array-like or Dask collection
            As in `OptimalBoostClassifier.fit`.

        Returns
        -------
        self
        """
        self._check_parameters()
        with open_session(self.client) as cluster:
            if dask.is_dask_collection(X):
                metadata = collect_metadata(
                    cluster, X, y, sample_weight, groups, self.categorical_features, self.text_features
                )
                targets = read_targets(
                    metadata.y, metadata.sample_weight, self.class_weight, len(metadata.placeholder_table)
                )
                if self.sampling == "partition":
                    data = TrainingData(metadata.encoder, metadata.placeholder_table, targets, metadata.groups)
                    create_job = partial(self._create_partitioned_job, cluster, data, seed=self._resolve_seed())
                    return self._fit_with_backend(PartitionedBackend(cluster, metadata, data, create_job))
                probe_job, _ = self._create_job(metadata.placeholder_table, targets, GroupStructure(), seed=0)
                check_worker_memory(probe_job, cluster.wait_for_workers())
                limits.check_client_memory(metadata.placeholder_table.values.nbytes)
            return self._fit_with_executor(
                ReplicatedExecutor(cluster), *_gather_inputs(cluster, X, y, sample_weight, groups)
            )

    def _create_partitioned_job(
        self, cluster: ClusterSession, data: TrainingData, group_structure: GroupStructure, seed: int
    ) -> tuple[TrainingJob, RowOrder]:
        """Create a job whose partitions fit in the workers' memory."""
        job, row_order = self._create_job(data.table, data.targets, group_structure, seed)
        min_partitions = compute_min_partitions(job, cluster.wait_for_workers())
        if job.plan.n_voters < min_partitions:
            if self.n_voters != "auto":
                raise ValueError(
                    f"With n_voters={self.n_voters}, a partition is too large for a Dask worker's memory. Set "
                    f'n_voters to {min_partitions} or more, or to "auto".'
                )
            repartitioned_estimator = copy(self).set_params(n_voters=min_partitions)
            job, row_order = repartitioned_estimator._create_job(data.table, data.targets, group_structure, seed)
        check_resources(job, cluster.count_threads(), is_local=False)
        return job, row_order

    def _collect_aligned_rows(self, X: TableLike, **row_arguments: Any) -> tuple[Any, ...]:
        check_dask_alignment(_compute_tasks, X, **row_arguments)
        X, *values = dask.compute(X, *row_arguments.values(), traverse=False)
        return super()._collect_aligned_rows(X, **dict(zip(row_arguments, values, strict=True)))

    def _encode_input(self, X: Any) -> Table:
        return super()._encode_input(X.compute() if dask.is_dask_collection(X) else X)

    def _dispatch_prediction(self, method_name: str, X: Any) -> Any:
        if not dask.is_dask_collection(X):
            return getattr(self.to_local(), method_name)(X)
        # A block of a sorted collection is no sample of it, so blocks are not checked for drift.
        return predict_lazily(copy_with_distribution(self.to_local(), None).set_params(n_jobs=1), method_name, X)

    def predict(self, X: TableLike) -> Any:
        """Predict each row's class by the voters' vote.

        Parameters
        ----------
        X : table or Dask collection
            Rows with the columns given to `fit`.

        Returns
        -------
        ndarray or Dask collection
            As in `optiboost.OptimalBoostClassifier.predict`, and lazy for a Dask collection.
        """
        return self._dispatch_prediction("predict", X)

    def predict_proba(self, X: TableLike) -> Any:
        """Predict each class's probability.

        Parameters
        ----------
        X : table or Dask collection
            Rows with the columns given to `fit`.

        Returns
        -------
        ndarray or Dask collection
            As in `optiboost.OptimalBoostClassifier.predict_proba`, and lazy for a Dask collection.
        """
        return self._dispatch_prediction("predict_proba", X)

    def predict_log_proba(self, X: TableLike) -> Any:
        """The logarithm of `predict_proba`.

        Parameters
        ----------
        X : table or Dask collection
            Rows with the columns given to `fit`.

        Returns
        -------
        ndarray or Dask collection
            As in `optiboost.OptimalBoostClassifier.predict_log_proba`, and lazy for a Dask collection.
        """
        return self._dispatch_prediction("predict_log_proba", X)

    def decision_function(self, X: TableLike) -> Any:
        """The log odds of `classes_[1]` or, with more classes, each one's log probability.

        Parameters
        ----------
        X : table or Dask collection
            Rows with the columns given to `fit`.

        Returns
        -------
        ndarray or Dask collection
            As in `optiboost.OptimalBoostClassifier.decision_function`, and lazy for a Dask collection.
        """
        return self._dispatch_prediction("decision_function", X)

    def score(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy: the weighted fraction of rows that are predicted correctly.

        Parameters
        ----------
        X : table or Dask collection
            Rows with the columns given to `fit`. A collection is predicted on the cluster.
        y : array-like of shape (n_rows,)
            The true labels.
        sample_weight : array-like of shape (n_rows,) or None, default=None
            The weight of each row.

        Returns
        -------
        float
        """
        if not dask.is_dask_collection(X):
            return super().score(X, y, sample_weight)
        check_dask_alignment(_compute_tasks, X, y=y, sample_weight=sample_weight)
        y_pred, y, sample_weight = dask.compute(self.predict(X), y, sample_weight)
        labels = lookup_class_indices(y, self.classes_, len(y_pred))
        is_correct = lookup_class_indices(y_pred, self.classes_, len(y_pred)) == labels
        return float(np.average(is_correct, weights=check_sample_weight(sample_weight, len(is_correct))))
