"""The results that `ActiveLearner` estimates from its validation samples (checks)."""

from dataclasses import dataclass

from scipy.stats import binomtest

from optiboost.bounds.error_bounds import ValidationCounts

_SIGNIFICANCE_LEVEL = 0.05
_CONVERGENCE_THRESHOLD = 0.01


@dataclass(frozen=True)
class ErrorEstimate:
    """The error rate on the validation samples (checks), with a confidence interval. It is not a certificate.

    Attributes
    ----------
    error : float or None
        The fraction of the labelled checks that are misclassified. None if no check has a label.
    low, high : float
        The exact binomial interval. An unlabelled check counts as correct for `low` and as an error for `high`.
    n_checks, n_wrong, n_blank : int
        The numbers of all, misclassified and unlabelled checks.
    """

    error: float | None
    low: float
    high: float
    n_checks: int
    n_wrong: int
    n_blank: int


def estimate_error(counts: ValidationCounts, delta: float) -> ErrorEstimate:
    n_labelled = counts.n_validation - counts.n_unlabelled
    low, high = counts.compute_interval(delta)
    return ErrorEstimate(
        error=counts.n_misclassified / n_labelled if n_labelled else None,
        low=low,
        high=high,
        n_checks=counts.n_validation,
        n_wrong=counts.n_misclassified,
        n_blank=counts.n_unlabelled,
    )


@dataclass(frozen=True)
class Gain:
    """The effect of a subset of the labels on the model. `str` formats the verdict as a sentence.

    Attributes
    ----------
    n_labels : int
        The number of labels in the subset.
    n_fixed, n_broken : int
        The numbers of checks that those labels changed from misclassified to correct, and the reverse.
    changed_share : float
        The fraction of holdout rows whose prediction changed. It approximately bounds the change in error.
    """

    n_labels: int
    n_fixed: int
    n_broken: int
    changed_share: float

    @property
    def verdict(self) -> str:
        """One of "helped" (by a sign test on the checks), "settled" (under 1% of predictions changed), "unclear"."""
        n_changed = self.n_fixed + self.n_broken
        if n_changed and binomtest(self.n_fixed, n_changed, alternative="greater").pvalue < _SIGNIFICANCE_LEVEL:
            return "helped"
        return "settled" if self.changed_share < _CONVERGENCE_THRESHOLD else "unclear"

    def __str__(self) -> str:
        prefix = {
            "helped": "The last {:,} labels helped",
            "settled": "The last {:,} labels made almost no difference",
            "unclear": "The checks cannot tell whether the last {:,} labels helped",
        }[self.verdict].format(self.n_labels)
        return (
            f"{prefix}: they changed {self.changed_share:.1%} of the predictions, which put {self.n_fixed:,} of "
            f"the checks right and {self.n_broken:,} wrong."
        )
