"""Calibration of the voters' mean scores to probabilities, whose argmax is always the predicted class."""

from dataclasses import dataclass, replace

import numpy as np

MAX_CALIBRATION_SCORES = 100_000  # rows × classes; sufficient to fit a few parameters
LOG_OFFSET = 0.01
# A smaller gap between the predicted class's logit and the largest other is mapped to a positive one.
LOGIT_GAP_THRESHOLD = 0.02


@dataclass(frozen=True)
class Calibration:
    """logit = linear · score + logarithmic · ln(score + LOG_OFFSET) + the class's intercept."""

    linear: float = 4.0
    logarithmic: float = 0.0
    intercepts: tuple[float, ...] = ()  # one for each class, or none
    enforces_predicted_class: bool = True  # False where the predicted class always has the largest score

    def scale_logits(self, factor: float) -> Calibration:
        """Return a calibration with every logit multiplied by `factor`."""
        return replace(
            self,
            linear=factor * self.linear,
            logarithmic=factor * self.logarithmic,
            intercepts=tuple(factor * intercept for intercept in self.intercepts),
        )

    def shift_logits(self, shifts: np.ndarray) -> Calibration:
        """Return a calibration with `shifts` added to the classes' logits."""
        return replace(self, intercepts=tuple((shifts + (self.intercepts or 0.0)).tolist()))

    def compute_logits(self, mean_scores: np.ndarray, predicted_classes: np.ndarray | None = None) -> np.ndarray:
        """Return logits (rows × classes). If `predicted_classes` is given, it is their argmax."""
        logits = self.linear * mean_scores
        if self.logarithmic:
            logarithms = mean_scores + LOG_OFFSET
            np.log(logarithms, out=logarithms)
            logarithms *= self.logarithmic
            logits += logarithms
        if self.intercepts:
            logits += self.intercepts
        if predicted_classes is not None and self.enforces_predicted_class:
            _ensure_predicted_class_is_argmax(logits, predicted_classes)
        return logits


def _ensure_predicted_class_is_argmax(logits: np.ndarray, predicted_classes: np.ndarray) -> None:
    """Map a gap below T = LOGIT_GAP_THRESHOLD to T² / (2·T − gap), which is smooth, increasing and positive."""
    rows = np.arange(len(logits))
    predicted_logits = logits[rows, predicted_classes]
    logits[rows, predicted_classes] = -np.inf
    max_other_logits = logits.max(axis=1)
    logit_gaps = predicted_logits - max_other_logits
    adjusted_logits = max_other_logits + LOGIT_GAP_THRESHOLD**2 / (
        2 * LOGIT_GAP_THRESHOLD - np.minimum(logit_gaps, LOGIT_GAP_THRESHOLD)
    )
    logits[rows, predicted_classes] = np.where(logit_gaps < LOGIT_GAP_THRESHOLD, adjusted_logits, predicted_logits)


def compute_log_softmax(logits: np.ndarray, axis: int = 1) -> np.ndarray:
    # scipy.special.log_softmax is ten times slower for one row.
    logits = logits - logits.max(axis=axis, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=axis, keepdims=True))


def compute_softmax(logits: np.ndarray) -> np.ndarray:
    probabilities = logits - logits.max(axis=1, keepdims=True)
    np.exp(probabilities, out=probabilities)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities
