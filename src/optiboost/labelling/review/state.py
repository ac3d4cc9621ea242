"""Everything about a review that follows from its log: answers, duplicates and evidence."""

import numpy as np

from optiboost.bounds.finite_pool import NO_LABEL, PoolEvidence
from optiboost.bounds.missed_positives import compute_missed_bound
from optiboost.labelling.review.calibration import Suggestions
from optiboost.labelling.review.classes import ClassIndex
from optiboost.labelling.review.events import AnswersEvent, Event, RoundEvent, RowsEvent
from optiboost.labelling.review.fingerprint import DuplicateGroups
from optiboost.labelling.review.predictor import POSITIVE, binarize_labels
from optiboost.labelling.review.target import Target


class ReviewState:
    """`apply` is the only mutator, so replaying `events` rebuilds the state."""

    def __init__(
        self,
        first_event: RowsEvent,
        classes: ClassIndex,
        positive_index: int | None,
        duplicates: DuplicateGroups,
        suggestions: Suggestions,
    ) -> None:
        self.events: list[Event] = [first_event]
        self.classes = classes
        self.initial_class_count = len(classes)
        self.positive_index = positive_index
        self.evidence = PoolEvidence(first_event.row_count)
        self.labels = np.full(first_event.row_count, NO_LABEL, np.int32)  # Unlike the evidence's, never binarised.
        self.is_asked = np.zeros(first_event.row_count, bool)  # Answered itself, and not through a duplicate.
        self.tested_class_count = 0  # The classes that were known when sampling began.
        self.set_row_data(duplicates, suggestions)

    def set_row_data(self, duplicates: DuplicateGroups, suggestions: Suggestions) -> None:
        """Set the inputs that are not logged. They may cover rows that a later event appends."""
        self.duplicates = duplicates
        self.suggestions = suggestions
        self.model_suggestions = Suggestions(self._to_evidence_classes(suggestions.labels), suggestions.confidences)

    @property
    def row_count(self) -> int:
        return len(self.labels)

    @property
    def label_count(self) -> int:
        """The number of rows that a person has labelled or skipped, not counting their duplicates."""
        return int(np.count_nonzero(self.is_asked))

    @property
    def found_count(self) -> int:
        return 0 if self.positive_index is None else int(np.count_nonzero(self.evidence.labels == POSITIVE))

    @property
    def is_skipped(self) -> np.ndarray:
        return self.evidence.is_answered & (self.labels == NO_LABEL)

    def count_allowed_errors(self, target: Target) -> int:
        return target.count_allowed_errors(self.row_count, self.found_count)

    def compute_error_bound(self, predictions: np.ndarray, delta: float) -> int:
        if self.positive_index is None:
            return self.evidence.compute_error_bound(predictions, delta)
        return compute_missed_bound(self.evidence, delta)

    def apply(self, event: Event) -> None:
        """Validate an event, then apply and log it. An invalid event changes nothing."""
        match event:
            case RowsEvent():
                self.classes.extend(event.new_classes)
                self._add_rows(event.row_count - self.row_count)
            case AnswersEvent():
                self._add_answers(event)
            case RoundEvent(draw=draw):
                class_count = len(self.classes) if self.positive_index is None else 2
                self._validate_indices(draw.rows, draw.probabilities)
                self._validate_indices(draw.changed_rows, draw.changed_predictions, class_count)
                self.evidence.add_draw(draw)
                if draw.floors.any() and not self.tested_class_count:
                    self.tested_class_count = class_count
        self.events.append(event)

    def _add_rows(self, added_count: int) -> None:
        old_count = self.row_count
        self.evidence.add_rows(added_count)
        self.labels = np.pad(self.labels, (0, added_count), constant_values=NO_LABEL)
        self.is_asked = np.pad(self.is_asked, (0, added_count))
        originals = self.duplicates.first_rows[old_count : self.row_count]
        is_inherited = self.evidence.is_answered[originals] & self._is_shareable(self.labels[originals])
        self._record_answers(old_count + np.flatnonzero(is_inherited), self.labels[originals[is_inherited]])

    def _add_answers(self, event: AnswersEvent) -> None:
        self._validate_indices(event.rows, event.labels, len(self.classes) + len(event.new_classes))
        self.classes.extend(event.new_classes)
        self.is_asked[event.rows] = True
        self._record_answers(event.rows, event.labels)
        order = np.argsort(event.labels == NO_LABEL, kind="stable")  # A label takes precedence over a skip.
        members, sources = self.duplicates.expand(event.rows[order])
        is_copy = members < self.row_count
        is_copy[is_copy] = ~self.is_asked[members[is_copy]]
        if is_copy.any():
            is_copy[is_copy] = self.evidence.is_answered[members[is_copy]] | self._is_shareable(
                event.labels[order][sources[is_copy]]
            )
            self._record_answers(members[is_copy], event.labels[order][sources[is_copy]])

    def _is_shareable(self, labels: np.ndarray) -> np.ndarray:
        """Under a recall target, a copy of a positive is still asked, so that a person has seen every row found."""
        return np.ones(len(labels), bool) if self.positive_index is None else labels != self.positive_index

    def _record_answers(self, rows: np.ndarray, labels: np.ndarray) -> None:
        self.labels[rows] = labels
        self.evidence.add_answers(rows, self._to_evidence_classes(labels))

    def _to_evidence_classes(self, labels: np.ndarray) -> np.ndarray:
        return labels if self.positive_index is None else binarize_labels(labels, self.positive_index)

    def _validate_indices(self, rows: np.ndarray, values: np.ndarray, class_count: int | None = None) -> None:
        if rows.ndim != 1 or rows.shape != values.shape:
            raise ValueError(f"Expected one value for each of {rows.size:,} row indices, but got {values.size:,}.")
        if (is_invalid := (rows < 0) | (rows >= self.row_count)).any():
            raise ValueError(f"Row indices must be from 0 to {self.row_count - 1:,}, but got {rows[is_invalid][0]}.")
        distinct, counts = np.unique(rows, return_counts=True)
        if len(distinct) != len(rows):
            raise ValueError(f"Row index {distinct[counts.argmax()]} occurs more than once.")
        if class_count is not None and ((values < NO_LABEL) | (values >= class_count)).any():
            raise ValueError(f"Class indices must be below {class_count}.")
