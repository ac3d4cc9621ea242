"""Text formatting of a certificate. A bound that does not beat the baseline is not reported as a result."""

from dataclasses import dataclass
from typing import Self

from optiboost.bounds.certificate import Certificate
from optiboost.model.fitted import FittedModel
from optiboost.runtime.printable import to_printable


@dataclass(frozen=True)
class CertificateSummary:
    """A certificate with the baseline that determines whether it is reported.

    Attributes
    ----------
    certificate : Certificate
    baseline_error : float
        The unweighted error of always predicting the most common class.
    can_use_unlabelled_rows : bool
        Whether unlabelled rows could tighten the bound and have not been used yet.

    Examples
    --------
    >>> summary = CertificateSummary(Certificate(0.61, 0.05, ""), 0.38, can_use_unlabelled_rows=False)
    >>> summary.format_bound()
    'No proven bound is below the baseline yet. More labels would tighten it.'
    """

    certificate: Certificate
    baseline_error: float
    can_use_unlabelled_rows: bool

    @classmethod
    def from_model(cls, fitted: FittedModel, delta: float) -> Self:
        """Compute the certificate from the model's evidence, and pair it with the training baseline."""
        evidence = fitted.evidence
        baseline_error = evidence.baseline_error
        if baseline_error is None:  # Assume the worst case, which is equally frequent classes.
            baseline_error = 1 - 1 / max(2, len(fitted.classes))
        can_use_unlabelled_rows = fitted.can_use_unlabelled_rows and evidence.disagreements is None
        return cls(evidence.compute_certificate(delta), baseline_error, can_use_unlabelled_rows)

    @property
    def beats_baseline(self) -> bool:
        """Whether the bound is below the error of the majority-class baseline."""
        return self.certificate.bound is not None and self.certificate.bound < self.baseline_error

    def format_bound(self) -> str:
        """Format the bound if it beats the baseline. Otherwise state how to tighten it, or why there is none."""
        if self.certificate.bound is None:
            return f"There is no proven bound: {to_printable(self.certificate.basis)}."
        if self.beats_baseline:
            return str(self.certificate)
        suggestion = "More labels"
        if self.can_use_unlabelled_rows:
            suggestion += ", or rows without a label (train --unlabelled FILE),"
        return f"No proven bound is below the baseline yet. {suggestion} would tighten it."

    def format_assumptions(self) -> str | None:
        """Format the bound's assumptions as a sentence, or return None if there is no bound."""
        if self.certificate.bound is None:
            return None
        return f"The proven bound holds {to_printable(self.certificate.basis)}."
