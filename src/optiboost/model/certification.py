"""Certificates of a fitted model from new rows, with or without labels."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from optiboost.bounds.certificate import Certificate
from optiboost.bounds.error_bounds import compute_holdout_certificate
from optiboost.data.errors import warn_at_caller
from optiboost.data.labels import lookup_class_indices
from optiboost.data.sample_groups import encode_groups
from optiboost.data.table import Table
from optiboost.leakage.detection import detect_leakage
from optiboost.leakage.drift import DriftWarning
from optiboost.leakage.findings import format_causes
from optiboost.leakage.training_overlap import TrainingRowsError
from optiboost.model.fitted import FittedModel
from optiboost.model.unlabelled import NO_SUMMARY_REASON, DisagreementCounter


def compute_certificate_from_rows(
    fitted: FittedModel, table: Table, y: ArrayLike | None, groups: ArrayLike | None, delta: float, n_jobs: int | None
) -> Certificate:
    """Bound the error from new rows. Unlabelled rows replace any that the evidence already has."""
    group_ids = None if groups is None else encode_groups(groups, len(table))
    row_order = fitted.ensemble.row_order
    if group_ids is None and row_order.group_ids is not None and not row_order.groups_are_inferred:
        raise ValueError(
            "The model was fitted with groups, so groups is required for X too. If the rows of X are "
            "independent, pass a unique value for each row."
        )
    if fitted.has_training_groups(groups):
        raise TrainingRowsError(
            "Many values of groups were also passed to fit, so a bound from these rows would be invalid. Pass rows of "
            "new groups only. If the groups are new but numbered like the training groups, renumber them."
        )
    if y is None:
        return _compute_unlabelled_certificate(fitted, table, group_ids, delta, n_jobs)
    return _compute_labelled_certificate(fitted, table, y, group_ids, delta, n_jobs)


def _compute_unlabelled_certificate(
    fitted: FittedModel, table: Table, group_ids: np.ndarray | None, delta: float, n_jobs: int | None
) -> Certificate:
    evidence = fitted.evidence
    if not evidence.can_use_unlabelled_rows:
        certificate = evidence.compute_certificate(delta)
        if certificate.bound is None:
            return certificate
        origin = "0.1.0" if evidence.validation is None else "active learning"
        return replace(certificate, basis=f"{certificate.basis}; a model from {origin} cannot use unlabelled rows")
    if not fitted.can_use_unlabelled_rows:
        reason = f"rows of X were not used, since {NO_SUMMARY_REASON}"
        warn_at_caller(f"The {reason}. Fit it again, or pass y.", DriftWarning)
        certificate = evidence.compute_certificate(delta)
        return replace(certificate, basis=f"{certificate.basis}; the {reason}")
    is_grouped = fitted.ensemble.row_order.group_ids is not None
    if not is_grouped and group_ids is not None and group_ids.max() + 1 < len(group_ids):
        raise ValueError("groups has repeated values, but the model was fitted without groups. Refit it with groups.")
    counter = DisagreementCounter(fitted, is_grouped)
    counter.predict_and_count(table, n_jobs)
    disagreements = counter.compute_disagreements(group_ids)
    if disagreements.drift is not None:
        warn_at_caller(
            f"The rows of X {counter.compare_rows().format_difference()}. They do not tighten the bound, and it does "
            "not apply to rows like them.",
            DriftWarning,
        )
    return evidence.with_disagreements(disagreements).compute_certificate(delta)


def _compute_labelled_certificate(
    fitted: FittedModel, table: Table, y: ArrayLike, group_ids: np.ndarray | None, delta: float, n_jobs: int | None
) -> Certificate:
    labels = lookup_class_indices(y, fitted.classes, len(table))
    if (labels < 0).all():
        raise ValueError(f"No label in y is one of the model's classes, {fitted.classes.tolist()}.")
    report = detect_leakage(table, labels, group_ids, fitted.training_row_sketch)
    report.check_no_training_rows()
    is_misclassified = fitted.ensemble.voters.predict_classes(table, n_jobs) != labels
    cause = format_causes(report.findings, fitted.encoder, fitted.classes) or None
    return compute_holdout_certificate(is_misclassified, report.units, delta, cause)
