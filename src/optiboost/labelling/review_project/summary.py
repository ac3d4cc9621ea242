"""A review's results at one moment."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from optiboost.bounds.certificate import Certificate
from optiboost.labelling.review.results import Forecast, IntervalEstimate, Progress
from optiboost.labelling.review.review import Review


@dataclass(frozen=True)
class ReviewSummary:
    """The progress, the bound and the estimates of a review.

    Attributes
    ----------
    is_complete : bool
        Whether the target is proven.
    max_error, positive_class, min_recall : float, label or None
        The target, as for `Review`.
    certificate : Certificate
        The bound on the error rate or the recall.
    forecast : Forecast
        The estimate of the labels still needed.
    progress : list of Progress
        The state at the start of each round, and now.
    source_counts : dict of str to int
        The number of rows whose label comes from a "person", a "suggestion", the "model" or "none".
    skipped_count : int
        The skipped rows, which count as errors.
    manual_counts : dict from label to int
        The rows of each class that a person labelled, with their duplicates.
    class_counts : dict from label to IntervalEstimate
        The rows of each class in the pool.
    suggestion_error : IntervalEstimate or None
        The fraction of the suggested labels that are wrong.
    is_restarted : bool
        Whether the evidence was restarted after the loss of a log.
    """

    is_complete: bool
    max_error: float | None
    positive_class: Hashable
    min_recall: float | None
    certificate: Certificate
    forecast: Forecast
    progress: list[Progress]
    source_counts: dict[str, int]
    skipped_count: int
    manual_counts: dict[Hashable, int]
    class_counts: dict[Hashable, IntervalEstimate]
    suggestion_error: IntervalEstimate | None
    is_restarted: bool = False

    @classmethod
    def from_review(cls, review: Review) -> Self:
        """Summarise a review.

        Parameters
        ----------
        review : Review
            It may be unfinished.

        Returns
        -------
        summary : ReviewSummary
            Its results now.
        """
        class_counts = review.estimate_class_counts()
        manual_counts = Counter(review.labels_[review.is_manual_].tolist())
        sources = review.source_
        return cls(
            is_complete=review.is_complete,
            max_error=review.max_error,
            positive_class=review.positive_class,
            min_recall=review.min_recall,
            certificate=review.certificate(),
            forecast=review.forecast(),
            progress=review.progress_,
            source_counts={name: int(np.sum(sources == name)) for name in ("person", "suggestion", "model", "none")},
            skipped_count=int(review.is_skipped_.sum()),
            manual_counts={label: manual_counts[label] for label in class_counts},
            class_counts=class_counts,
            suggestion_error=review.estimate_suggestion_error(),
        )

    def to_dict(self) -> dict[str, Any]:
        """Convert the summary to the JSON object that `optiboost label --json` prints.

        Returns
        -------
        dict
            The attributes, with the counts of the last `progress` entry at the top level.
        """
        current = self.progress[-1]
        return {
            "is_complete": self.is_complete,
            "max_error": self.max_error,
            "positive_class": self.positive_class,
            "min_recall": self.min_recall,
            "row_count": self.forecast.row_count,
            "label_count": current.label_count,
            "skipped_count": self.skipped_count,
            "found_count": None if self.min_recall is None else current.found_count,
            "error_bound": current.error_bound,
            "certificate": self.certificate.to_dict(),
            "forecast": asdict(self.forecast) | {"is_expensive": self.forecast.is_expensive},
            "source_counts": self.source_counts,
            "class_counts": {
                str(label): {"manual": self.manual_counts[label], **count._asdict()}
                for label, count in self.class_counts.items()
            },
            "suggestion_error": self.suggestion_error and self.suggestion_error._asdict(),
            "is_restarted": self.is_restarted,
            "progress": [entry._asdict() for entry in self.progress],
        }
