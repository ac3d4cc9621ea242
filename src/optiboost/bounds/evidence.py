"""The measurements of one fitted model, from which its certificate and error estimates are computed."""

from dataclasses import dataclass, replace

from optiboost.bounds.binomial import compute_binomial_interval
from optiboost.bounds.certificate import Certificate
from optiboost.bounds.error_bounds import Disagreements, OutOfBagErrors, ValidationEvidence


@dataclass(frozen=True)
class Evidence:
    """What was measured about a model's error. It is valid only for the predictions of that exact model.

    Attributes
    ----------
    oob_errors : OutOfBagErrors or str
        The counts for the out-of-bag certificate, or the reason that there is none.
    oob_score : float or None
        The weighted out-of-bag accuracy.
    oob_effective_size : float or None
        The effective sample size of `oob_score`.
    baseline_error : float or None
        The training error of always predicting the most common class.
    disagreements : Disagreements or None
        On unlabelled rows, which tighten the out-of-bag certificate.
    validation : ValidationEvidence, Certificate or None
        From active learning. A `Certificate` is a bound whose counts were not stored, so it cannot be recomputed.
    is_suppressed : bool
        Whether the model was saved without out-of-bag metrics, because its training rows appeared to be related.
    is_invalidated : bool
        Whether they were discarded by `invalidate`. A warm start uses the same rows, so it does not restore them.
    warm_start_count : int
        The number of sizes that were fitted so far, if this one was fitted with `warm_start`, and otherwise 0.
    """

    oob_errors: OutOfBagErrors | str
    oob_score: float | None = None
    oob_effective_size: float | None = None
    baseline_error: float | None = None
    disagreements: Disagreements | None = None
    validation: ValidationEvidence | Certificate | None = None
    is_suppressed: bool = False
    is_invalidated: bool = False
    warm_start_count: int = 0

    @property
    def no_oob_certificate_reason(self) -> str | None:
        return self.oob_errors if isinstance(self.oob_errors, str) else None

    @property
    def can_use_unlabelled_rows(self) -> bool:
        return not isinstance(self.oob_errors, str) and self.oob_errors.majority_errors is not None

    def invalidate(self, reason: str) -> Evidence:
        """Return a copy with no certificate and no estimate. `reason` completes the sentence "No certificate: "."""
        return Evidence(
            reason, baseline_error=self.baseline_error, is_suppressed=self.is_suppressed, is_invalidated=True
        )

    def with_disagreements(self, disagreements: Disagreements | None) -> Evidence:
        """Return a copy whose certificate uses `disagreements`, in place of any previous ones."""
        if disagreements is not None and not self.can_use_unlabelled_rows:
            raise ValueError("disagreements need the out-of-bag error of each voter group, which this model lacks.")
        return replace(self, disagreements=disagreements)

    def with_validation(self, validation: ValidationEvidence | None) -> Evidence:
        """Return a copy whose certificate uses `validation`."""
        if validation is not None and not isinstance(self.oob_errors, str):
            raise ValueError("validation is for a model trained on queried rows. Call invalidate first.")
        return replace(self, validation=validation)

    def compute_certificate(self, delta: float) -> Certificate:
        """Compute the model's certificate. The choice of bound depends on which evidence exists, not on its values."""
        match self.validation:
            case ValidationEvidence():
                return self.validation.compute_certificate(delta)
            case Certificate(delta=stored_delta) if delta >= stored_delta:
                return self.validation
            case Certificate(delta=stored_delta):
                reason = (
                    f"this model stores a bound for delta={stored_delta:g}, which does not hold for delta={delta:g}"
                )
                return Certificate(None, delta, reason)
        if isinstance(self.oob_errors, str):
            return Certificate(None, delta, self.oob_errors)
        # The k-th size spends δ / (k(k + 1)). These sum to δ, so the bounds of all sizes hold simultaneously.
        divisor = max(1, self.warm_start_count * (self.warm_start_count + 1))
        return replace(self.oob_errors.compute_certificate(delta / divisor, self.disagreements), delta=delta)

    def compute_oob_interval(self, delta: float) -> tuple[float, float]:
        """Return an approximate interval for the voter groups' mean error, which `oob_score` measures."""
        if self.oob_score is None:
            raise ValueError(f"This model has no out-of-bag metrics: {self.no_oob_certificate_reason}.")
        if self.oob_effective_size is None:
            raise ValueError("This model is from optiboost 0.1.0, which recorded no interval. Fit it again.")
        n_errors = min(max(1 - self.oob_score, 0.0), 1.0) * self.oob_effective_size
        return compute_binomial_interval(n_errors, self.oob_effective_size, delta)
