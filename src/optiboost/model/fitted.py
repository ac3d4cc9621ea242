"""A fitted model as plain data, used for prediction, saving, export, explanation and compression.

Nothing here imports scikit-learn, so the commands that use a saved model start without it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optiboost.bounds.evidence import Evidence
from optiboost.data.encoding import Encoder
from optiboost.data.table import Table
from optiboost.leakage.distribution_summary import DistributionSummary
from optiboost.leakage.training_overlap import GroupSketch, RowSketch
from optiboost.model.calibration import compute_log_softmax, compute_softmax
from optiboost.model.ensemble import Ensemble
from optiboost.runtime.blas import serial_blas
from optiboost.runtime.pickling import PickleFieldsMixin


def _normalise_sum(values: np.ndarray) -> np.ndarray:
    return values / (values.sum() or 1.0)


@dataclass(frozen=True)
class CompressionReport:
    """The result of `compress`. `disagreement` is the fraction of the input rows whose prediction changed."""

    method: str
    n_estimators: int  # the maximum number of hypotheses per voter and weak learner
    hypotheses_before: int
    hypotheses_after: int
    disagreement: float
    n_rows: int

    def __str__(self) -> str:
        return (
            f"Kept {self.hypotheses_after:,} of {self.hypotheses_before:,} hypotheses. Predictions differ "
            f"from the original's on {self.disagreement:.2%} of {self.n_rows:,} rows."
        )


@dataclass(frozen=True)
class FittedModel(PickleFieldsMixin):
    """The complete result of `fit`. It is set in one assignment, so a failed fit changes nothing."""

    encoder: Encoder
    classes: np.ndarray
    ensemble: Ensemble
    evidence: Evidence  # Any code that changes the predictions must invalidate it.
    training_row_sketch: RowSketch | None = None
    compression: CompressionReport | None = None
    metadata: dict[str, Any] | None = None  # from the model file, if the model was loaded
    training_group_sketch: GroupSketch | None = None
    training_distribution: DistributionSummary | None = None

    @property
    def can_use_unlabelled_rows(self) -> bool:
        """Unlabelled rows tighten the certificate only if they can be checked for drift."""
        return self.evidence.can_use_unlabelled_rows and self.training_distribution is not None

    def has_training_groups(self, groups: ArrayLike | None) -> bool:
        """Whether many of the keys in `groups` were passed to `fit`."""
        sketch = self.training_group_sketch
        return groups is not None and sketch is not None and sketch.has_overlap(groups)

    @cached_property
    def importances(self) -> np.ndarray:
        """The input columns' importances, which sum to 1, or are all zero if no hypothesis uses a column.

        With `importances_by_gain`, the hypotheses' individual importances are averaged, as in scikit-learn's AdaBoost.
        Otherwise each learner's hypotheses in a voter group are evaluated jointly, by their squared SHAP values.
        """
        voters, encoder = self.ensemble.voters, self.encoder
        total = np.zeros(encoder.n_encoded_columns)
        with serial_blas:
            for component in voters.components:
                hypotheses = component.hypotheses
                absolute_weights = np.abs(component.weights)
                if self.ensemble.importances_by_gain:
                    total += hypotheses.compute_importances(absolute_weights, encoder.n_encoded_columns)
                else:
                    squared_shap_values = hypotheses.compute_shap_importances(
                        component.weights, encoder.n_encoded_columns, voters.n_classes
                    )
                    total += absolute_weights.sum() * _normalise_sum(squared_shap_values)
        return _normalise_sum(np.bincount(encoder.source_columns, total, encoder.n_columns))

    def compute_logits(self, predicted_classes: np.ndarray, mean_scores: np.ndarray) -> np.ndarray:
        """Return the calibrated logits (rows × classes)."""
        return self.ensemble.calibration.compute_logits(mean_scores, predicted_classes)[:, : len(self.classes)]

    def predict_log_proba(self, table: Table, n_jobs: int | None) -> np.ndarray:
        return self.ensemble.voters.map_predictions(
            lambda *vote: compute_log_softmax(self.compute_logits(*vote)), table, n_jobs
        )

    def predict_proba(self, table: Table, n_jobs: int | None) -> np.ndarray:
        return self.ensemble.voters.map_predictions(
            lambda *vote: compute_softmax(self.compute_logits(*vote)), table, n_jobs
        )
