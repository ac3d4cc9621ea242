"""The results of one round of a labelling project."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from optiboost.bounds.certificate import Certificate
from optiboost.labelling.figures import ErrorEstimate, Gain
from optiboost.labelling.learner import ActiveLearner
from optiboost.tables import sort_labels

type BatchStatus = Literal["added", "pending", "none_requested", "budget_reached", "pool_exhausted", "complete"]


@dataclass(frozen=True)
class LabellingSummary:
    """The state of a `LabellingProject` after an update.

    Attributes
    ----------
    n_pool_rows : int
        The number of rows in the pool.
    class_counts : dict of str to int
        The number of labelled rows of each class.
    n_labels, n_unused_labels : int
        The numbers of labelled rows, and of those in the holdout set that the model does not train on.
    budget : int or None
        The budget that the certificate uses.
    estimate : ErrorEstimate
        The error on the validation samples (checks).
    baseline_error : float or None
        The error of always predicting their most common class. None until one has a label.
    certificate : Certificate
        The bound on the model's error, which holds in all rounds simultaneously.
    gain : Gain or None
        The effect of the last batches, which contain at least a quarter of the labels.
    progress : list of dict
        For each round with labels, including this one: `labels`, `checks`, `wrong`, `blank`, `error`, `low`,
        `high` and `bound`.
    """

    n_pool_rows: int
    class_counts: dict[str, int]
    n_labels: int
    n_unused_labels: int
    budget: int | None
    estimate: ErrorEstimate
    baseline_error: float | None
    certificate: Certificate
    gain: Gain | None
    progress: list[dict[str, Any]]

    def to_dict(self) -> dict[str, Any]:
        """Convert the summary to JSON values.

        Returns
        -------
        results : dict
            The output of `optiboost label --json`, without `model` and `added`.
        """
        return _build_progress_entry(self.n_labels, self.estimate, self.certificate) | {
            "pool_rows": self.n_pool_rows,
            "unused_labels": self.n_unused_labels,
            "classes": self.class_counts,
            "budget": self.budget,
            "baseline_error": self.baseline_error,
            "delta": self.certificate.delta,
            "basis": self.certificate.basis,
            "unit": self.certificate.population,
            "trend": None if self.gain is None else str(self.gain),
            "progress": self.progress,
        }


@dataclass(frozen=True)
class Batch:
    """The result of `LabellingProject.add_batch` or `ReviewProject.add_batch`.

    Attributes
    ----------
    rows : ndarray of int
        The pool indices of the added rows.
    n_pending : int
        The size of the previous batch if it has no label yet, and otherwise 0. In a review, the batch's unlabelled
        rows that the sheet already had.
    status : str
        "added", or the reason why `rows` is empty: "pending", "none_requested", "budget_reached",
        "pool_exhausted" or, if a review's target is met, "complete".
    """

    rows: np.ndarray
    n_pending: int
    status: BatchStatus


def summarise_round(
    learner: ActiveLearner, labels: np.ndarray, recent_rows: list[int], progress: list[dict[str, Any]], delta: float
) -> LabellingSummary:
    """Evaluate `learner`, which was fitted to `labels`. `progress` has the metrics of the previous rounds."""
    class_counts = Counter(filter(None, labels.tolist()))
    validation_counts = Counter(filter(None, labels[learner.checks_].tolist()))
    n_labels = class_counts.total()
    estimate = learner.error_estimate(delta)
    certificate = learner.certificate(delta)
    if n_labels:
        progress = [entry for entry in progress if entry["labels"] < n_labels]
        progress.append(_build_progress_entry(n_labels, estimate, certificate))
    return LabellingSummary(
        n_pool_rows=len(labels),
        class_counts={label: class_counts[label] for label in sort_labels(list(class_counts))},
        n_labels=n_labels,
        n_unused_labels=n_labels - len(learner.training_rows_),
        budget=learner.budget,
        estimate=estimate,
        baseline_error=1 - max(validation_counts.values()) / validation_counts.total() if validation_counts else None,
        certificate=certificate,
        gain=learner.gain(recent_rows),
        progress=progress,
    )


def _build_progress_entry(n_labels: int, estimate: ErrorEstimate, certificate: Certificate) -> dict[str, Any]:
    has_estimate = estimate.error is not None
    return {
        "labels": n_labels,
        "checks": estimate.n_checks,
        "wrong": estimate.n_wrong,
        "blank": estimate.n_blank,
        "error": estimate.error,
        "low": estimate.low if has_estimate else None,
        "high": estimate.high if has_estimate else None,
        "bound": certificate.bound,
    }
