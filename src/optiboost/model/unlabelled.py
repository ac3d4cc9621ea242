"""Chunked checks of unlabelled rows: their drift, and the disagreements between each voter group and the model."""

import numpy as np

from optiboost.bounds.error_bounds import Disagreements
from optiboost.data.errors import warn_at_caller
from optiboost.data.table import Table
from optiboost.leakage.chunked_table import SpooledTable
from optiboost.leakage.detection import detect_leakage
from optiboost.leakage.distribution_summary import sample_row_indices, stack_predictions
from optiboost.leakage.drift import DriftCounter, DriftReport, DriftWarning
from optiboost.leakage.row_hashes import hash_rows
from optiboost.leakage.training_overlap import TrainingRowsError
from optiboost.model.fitted import FittedModel

# Without groups, only this many of the first rows and cells are checked for leakage.
_MAX_INSPECTED_ROWS = 1 << 20
_MAX_INSPECTED_CELLS = 1 << 26

# The check in `predict` reads a sample, so that it takes a small fraction of the time. It is repeated for every batch,
# so its significance level is low.
_MIN_CHECKED_BATCH_ROWS = 1000
_BATCH_ROWS_PER_SAMPLED_ROW = 8
_MAX_SAMPLED_BATCH_ROWS = 2048
_BATCH_SIGNIFICANCE_LEVEL = 0.002

NO_SUMMARY_REASON = "this model stores no summary of its training rows to compare them with"


def create_drift_counter(fitted: FittedModel) -> DriftCounter | None:
    summary = fitted.training_distribution
    return None if summary is None else DriftCounter(summary, fitted.encoder, fitted.classes)


def warn_if_batch_drifted(fitted: FittedModel, table: Table) -> None:
    """Emit a `DriftWarning` if `table` is large, and a sample of it differs from the training rows."""
    if len(table) < _MIN_CHECKED_BATCH_ROWS or (counter := create_drift_counter(fitted)) is None:
        return
    sample_size = min(_MAX_SAMPLED_BATCH_ROWS, len(table) // _BATCH_ROWS_PER_SAMPLED_ROW)
    counter.add_rows(table.select_rows(sample_row_indices(len(table), sample_size)), len(table))
    report = counter.compare_rows(_BATCH_SIGNIFICANCE_LEVEL)
    if report.has_drift:  # Without rates in the message, Python shows it only once for a series of similar batches.
        warn_at_caller(
            f"The rows of X differ from the training rows in {report.format_columns()}, so the model's error "
            "estimates may not apply to them.",
            DriftWarning,
        )


class DisagreementCounter:
    """Predicts rows and accumulates the certificate's statistics. Memory use is bounded unless `is_grouped`.

    `fitted.can_use_unlabelled_rows` must be true.
    """

    def __init__(self, fitted: FittedModel, is_grouped: bool = False) -> None:
        self._fitted_model = fitted
        self._is_grouped = is_grouped
        self._n_rows = 0
        self._disagreement_counts = np.zeros(fitted.ensemble.plan.get_voter_group_indices().max() + 1, np.int64)
        self._disagreement_masks: list[np.ndarray] = []
        self._checksum = 0
        self._inspected_rows = SpooledTable()
        self._n_cells = 0
        assert fitted.training_distribution is not None
        self._drift_counter = DriftCounter(fitted.training_distribution, fitted.encoder, fitted.classes)

    def predict_and_count(self, table: Table, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the predicted classes and mean scores (rows × classes), as `Voters.predict_with_scores` does."""
        voters = self._fitted_model.ensemble.voters

        def compare_predictions(scores: np.ndarray, rows: slice) -> tuple[np.ndarray, ...]:
            vote_result = voters.compute_vote(scores)
            group_classes = voters.predict_by_voter_group(scores)
            # As out of bag, each row is described by the prediction of one voter group.
            predictions = np.empty((2, scores.shape[2]))
            n_groups, first_row = len(group_classes), self._n_rows + (rows.start or 0)
            for voter_group, classes in enumerate(group_classes):
                assigned = slice((voter_group - first_row) % n_groups, None, n_groups)
                group_scores = scores[:, :, assigned][voters.voter_groups == voter_group].mean(axis=0)
                predictions[:, assigned] = stack_predictions(classes[assigned], group_scores)
            disagreement_mask = group_classes != vote_result.predicted_classes
            return vote_result.predicted_classes, vote_result.mean_scores, disagreement_mask, predictions

        predicted_classes, mean_scores, disagreements, predictions = map(
            np.hstack, zip(*voters.map_scores(compare_predictions, table, n_jobs), strict=True)
        )
        self._drift_counter.add_rows(table)
        self._drift_counter.add_predictions(predictions)
        self._checksum = (self._checksum + int(hash_rows(table).sum())) % 2**64
        if self._is_grouped or (self._n_rows < _MAX_INSPECTED_ROWS and self._n_cells < _MAX_INSPECTED_CELLS):
            self._disagreement_masks.append(disagreements)
            self._inspected_rows.append(table)
        self._n_cells += table.values.size
        self._disagreement_counts += disagreements.sum(axis=1)
        self._n_rows += len(table)
        return predicted_classes, mean_scores.T

    def compare_rows(self, *, lists_all_columns: bool = False) -> DriftReport:
        """Compare the rows and their predictions with those of training."""
        return self._drift_counter.compare_rows(lists_all_columns=lists_all_columns)

    def compute_disagreements(self, group_ids: np.ndarray | None = None) -> Disagreements:
        """Return the disagreement rates and any drift. Raise `TrainingRowsError` for the training rows.

        If `is_grouped`, `group_ids` is each row's group. None infers the groups.
        """
        disagreements, drift_report = self._compute_rates(group_ids), self.compare_rows()
        return disagreements._replace(drift=drift_report.format_columns() or None)

    def _compute_rates(self, group_ids: np.ndarray | None) -> Disagreements:
        sketch = self._fitted_model.training_row_sketch
        report = detect_leakage(self._inspected_rows, groups=group_ids, reference=sketch)
        if report.has_training_rows or (sketch is not None and sketch.checksum == self._checksum):
            raise TrainingRowsError
        row_rates = self._disagreement_counts / self._n_rows
        if report.group_ids is None and report.units.common_mask is None:
            return Disagreements(tuple(row_rates.tolist()), self._n_rows)
        losses = [report.units.compute_mean_loss(mask) for mask in np.hstack(self._disagreement_masks)]
        return Disagreements(tuple(loss.rate for loss in losses), losses[0].size)
