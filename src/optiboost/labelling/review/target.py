"""What a review must prove: a maximum error rate, or a minimum recall of one class."""

import math
from dataclasses import dataclass
from fractions import Fraction

from optiboost.runtime.validation import ParameterError, validate_parameter


@dataclass(frozen=True)
class Target:
    """Under a recall target, an error is a positive row that has not been found."""

    level: float
    is_recall: bool

    @property
    def allowance_per_error(self) -> float:
        """The additional errors that are allowed for each error found."""
        return (1 - self.level) / self.level if self.is_recall else 0.0

    def count_allowed_errors(self, row_count: int, found_count: int) -> int:
        """Use the level's decimal value, so that 0.29 of 100 rows allows 29."""
        level = Fraction(repr(self.level))
        return math.floor(found_count * (1 - level) / level if self.is_recall else level * row_count)

    def compute_metric(self, error_count: int, row_count: int, found_count: int) -> float:
        """Return the error rate or the recall. A pool that has no positives has recall 1."""
        if not self.is_recall:
            return error_count / row_count
        return found_count / (found_count + error_count) if error_count else 1.0

    def create_laxer(self) -> Target:
        """Return a target that allows twice the error rate, or twice the fraction of missed positives."""
        slack = 1 - self.level if self.is_recall else self.level
        slack = min(2 * slack, (1 + slack) / 2) or 0.01
        return Target(round(1 - slack if self.is_recall else slack, 12), self.is_recall)


def create_target(max_error: float | None, min_recall: float | None) -> Target:
    """Validate the two parameters, of which exactly one must be set."""
    validate_parameter("max_error", max_error, None, interval="[0, 1)")
    validate_parameter("min_recall", min_recall, None, interval="(0, 1]")
    if max_error is not None and min_recall is None:
        return Target(float(max_error), is_recall=False)
    if min_recall is not None and max_error is None:
        return Target(float(min_recall), is_recall=True)
    raise ParameterError("Exactly one of the 'max_error' and 'min_recall' parameters must be set.")
