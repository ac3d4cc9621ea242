"""The values that a review reports."""

from dataclasses import dataclass
from typing import NamedTuple

_EXPENSIVE_FRACTION = 0.5


class IntervalEstimate(NamedTuple):
    """A point estimate with a confidence interval.

    Attributes
    ----------
    estimate : float
        The point estimate, which lies in the interval.
    low, high : float
        The ends of the interval.
    """

    estimate: float
    low: float
    high: float


class Progress(NamedTuple):
    """A review's state at the start of a round, or now.

    Attributes
    ----------
    label_count : int
        The rows labelled or skipped so far.
    found_count : int
        The positives found, or 0 under an error target.
    error_bound : int
        The proven maximum number of wrong labels, or of positives not found.
    bound : float
        The same as an error rate or a recall.
    remaining_count : int
        The forecast of the labels still needed. It is an estimate.
    """

    label_count: int
    found_count: int
    error_bound: int
    bound: float
    remaining_count: int


@dataclass(frozen=True)
class Forecast:
    """An estimate of the labels that a review still needs. Nothing about it is proven. It prints as a sentence.

    Attributes
    ----------
    remaining_count : int
        The estimated number of further labels.
    label_count : int
        The rows labelled or skipped so far.
    row_count : int
        The size of the pool.
    level : float
        The `max_error` or `min_recall` that the estimate is for.
    is_recall : bool
        Whether `level` is a recall.
    laxer_level : float
        A level that allows twice the errors, or twice the fraction of missed positives.
    laxer_remaining_count : int
        The estimated number of further labels for `laxer_level`.
    is_reachable : bool
        False if the target cannot be met unless skipped rows are labelled.
    """

    remaining_count: int
    label_count: int
    row_count: int
    level: float
    is_recall: bool
    laxer_level: float
    laxer_remaining_count: int
    is_reachable: bool

    @property
    def is_expensive(self) -> bool:
        """Whether the review is unfinished and is expected to label most of the pool."""
        return (
            self.remaining_count > 0 and self.label_count + self.remaining_count > _EXPENSIVE_FRACTION * self.row_count
        )

    def __str__(self) -> str:
        if not self.is_reachable:
            return "The target cannot be met unless some skipped rows are labelled, since each counts as an error."
        if not self.remaining_count:
            return "The target is met, and no more labels are needed."
        sentence = f"Estimated labels still needed: about {self.remaining_count:,}."
        if not self.is_expensive:
            return sentence
        fraction = (self.label_count + self.remaining_count) / self.row_count
        metric = "A minimum recall" if self.is_recall else "A maximum error"
        return (
            f"{sentence} That is {fraction:.0%} of the pool in total. "
            f"{metric} of {100 * self.laxer_level:g}% would need about {self.laxer_remaining_count:,} more."
        )
