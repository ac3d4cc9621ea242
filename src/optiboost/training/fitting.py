"""The steps of `fit` that every estimator shares, for a table in memory or partitioned across a cluster."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from optiboost.data.encoding import Encoder
from optiboost.data.labels import check_index_alignment
from optiboost.data.table import Table
from optiboost.leakage.chunked_table import ChunkedTable
from optiboost.leakage.row_hashes import hash_rows
from optiboost.leakage.training_overlap import RowSketch
from optiboost.model.fitted import FittedModel
from optiboost.sampling.order import RowOrder
from optiboost.training.algorithm import train_ensemble
from optiboost.training.executors import Executor, InMemoryTableExecutor
from optiboost.training.fingerprint import check_warm_start, compute_fingerprint
from optiboost.training.group_structure import GroupStructure, inspect_training_rows, prepare_table
from optiboost.training.job import TrainingJob
from optiboost.training.rare_categories import CategoryRemoval, RareCategoryRule, plan_category_removal
from optiboost.training.row_summaries import RowSummaries, summarise_training_rows
from optiboost.training.targets import ClassWeight, Targets, read_targets


class TrainingData(NamedTuple):
    """The validated arguments of `fit`."""

    encoder: Encoder
    table: Table  # a placeholder of the same shape, if the rows are on a cluster
    targets: Targets
    groups: ArrayLike | None = None


def read_training_data(
    X: Any,
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    groups: ArrayLike | None,
    class_weight: ClassWeight,
    **encoder_options: Any,
) -> TrainingData:
    check_index_alignment(X, y=y, sample_weight=sample_weight, groups=groups)
    encoder, table = Encoder.fit(X, **encoder_options)
    return TrainingData(encoder, table, read_targets(y, sample_weight, class_weight, len(table)), groups)


class Backend(Protocol):
    """Provides access to the training rows, wherever they are stored."""

    @property
    def data(self) -> TrainingData: ...

    def get_rows(self) -> Table | ChunkedTable:
        """Return the rows, for leakage detection."""

    def remove_categories(self, removal: CategoryRemoval) -> Backend:
        """Return a backend whose rows and job are without the rare categories."""

    def set_up_job(self, group_structure: GroupStructure) -> tuple[TrainingJob, RowOrder, Executor]:
        """Create the job and an executor that can run it. Raise an error if it exceeds the resource limits."""


@dataclass(frozen=True)
class InMemoryBackend:
    data: TrainingData
    create_job: Callable[[Table, Targets, GroupStructure], tuple[TrainingJob, RowOrder]]
    executor: InMemoryTableExecutor
    rare_category_rule: RareCategoryRule | None = None

    def remove_categories(self, removal: CategoryRemoval) -> InMemoryBackend:
        data = self.data._replace(encoder=removal.encoder, table=removal.recode_table(self.data.table))
        return replace(self, data=data, rare_category_rule=removal.rule)

    def get_rows(self) -> Table:
        return self.data.table

    def set_up_job(self, group_structure: GroupStructure) -> tuple[TrainingJob, RowOrder, Executor]:
        job, row_order = self.create_job(
            prepare_table(self.data.table, self.data.targets, group_structure), self.data.targets, group_structure
        )
        self.executor.check_job(job)
        return replace(job, rare_category_rule=self.rare_category_rule), row_order, self.executor


class FitResult(NamedTuple):
    fitted: FittedModel
    oob_probabilities: np.ndarray | None  # table rows × classes


def _hash_weighted_rows(encoder: Encoder, rows: Table | ChunkedTable, targets: Targets) -> np.ndarray:
    hash_features = partial(hash_rows, column_mask=~np.isin(range(encoder.n_encoded_columns), encoder.id_columns))
    return hash_features(rows)[~targets.zero_weight_mask] if isinstance(rows, Table) else rows.map_rows(hash_features)


def fit_model(
    backend: Backend,
    verbose: int | str,
    previous: FittedModel | None = None,
    *,
    is_single_voter: bool = False,
    independent_rows: bool = False,
    id_columns: tuple[int, ...] | None = None,
) -> FitResult | None:
    """Detect leakage, train the voters and measure their evidence.

    A warm start adds voters to `previous`, and returns None if it already has all of them. A single voter has no
    out-of-bag rows and no warm start, so `is_single_voter` skips leakage detection and the fingerprint. If
    `id_columns` is None, they are detected.
    """
    encoder, table, targets, groups = backend.data
    if is_single_voter:
        hashes, group_structure = hash_rows(table)[~targets.zero_weight_mask], GroupStructure()
    else:
        hashes, group_structure = inspect_training_rows(
            encoder, backend.get_rows(), targets, groups, independent_rows, id_columns
        )
        encoder = replace(encoder, id_columns=group_structure.id_columns) if group_structure.id_columns else encoder
    if removal := plan_category_removal(encoder, backend.get_rows(), groups, ~targets.zero_weight_mask):
        backend = backend.remove_categories(removal)
        encoder, table = backend.data.encoder, backend.data.table
        if removal.code_maps:  # Later rows are encoded without those categories, and must have the same hashes.
            hashes = _hash_weighted_rows(encoder, backend.get_rows(), targets)
    job, row_order, executor = backend.set_up_job(group_structure)
    if is_single_voter:  # Its fit is so fast that the other summaries would add a tenth or more to it.
        summaries = RowSummaries(RowSketch.from_hashes(hashes))
    else:
        summaries = summarise_training_rows(
            encoder, backend.get_rows(), ~targets.zero_weight_mask, hashes, groups, row_order.group_ids
        )
    fingerprint = None
    if job.plan.supports_warm_start and not is_single_voter:
        # The fingerprint also covers the rows of weight zero.
        fingerprint = compute_fingerprint(job, row_order, hashes if len(hashes) == len(table) else hash_rows(table))
    del hashes
    if previous is not None:
        check_warm_start(previous.ensemble, job.plan, fingerprint)
        if job.plan.n_voters == previous.ensemble.plan.n_voters:
            return None

    ensemble, evidence, oob_probabilities, oob_predictions = train_ensemble(
        job, row_order, executor, verbose, group_structure, None if previous is None else previous.ensemble
    )
    # New voters change the predictions, so no previous measurement is kept. But the rows are the same, so a reason
    # to distrust their out-of-bag metrics still applies.
    if previous is not None and previous.evidence.is_invalidated:
        evidence, oob_probabilities = evidence.invalidate(str(previous.evidence.no_oob_certificate_reason)), None
    distribution = summaries.distribution
    if distribution is not None and oob_predictions is not None and evidence.can_use_unlabelled_rows:
        distribution = distribution.with_predictions(oob_predictions)
    fitted = FittedModel(
        encoder,
        targets.classes,
        replace(ensemble, fingerprint=fingerprint),
        evidence,
        summaries.row_sketch,
        training_group_sketch=summaries.group_sketch,
        training_distribution=distribution,
    )
    return FitResult(fitted, oob_probabilities)
