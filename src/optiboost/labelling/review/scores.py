"""Each row's two candidate labels, and the models' margins between them."""

from dataclasses import dataclass, replace

import numpy as np

from optiboost.bounds.finite_pool import NO_LABEL
from optiboost.labelling.review.models import Scorer
from optiboost.runtime.chunks import make_chunk_slices

MARGIN_COUNT = 2  # One per default scorer.
_MEDIAN_TOTAL_MARGIN = 4.6
_MIN_MEDIAN_MARGIN = 0.1
_ROWS_PER_BLOCK = 1 << 15  # Trees predict faster on long blocks.
_SCORES_PER_BLOCK = 1 << 22


@dataclass(frozen=True)
class RowScores:
    """A labelled row keeps the scores that it had before its label was known, so they are out of sample."""

    primary: np.ndarray  # The suggestion if there is one, and otherwise the top class.
    alternative: np.ndarray  # The top class among the others.
    margins: np.ndarray  # rows × MARGIN_COUNT: each scorer's lead of `primary` over `alternative`
    training_sizes: np.ndarray  # The number of labels behind the scores, or 0 if the row was never scored.
    ranks: np.ndarray  # Under a recall target: `training_sizes` plus the row's rank among the unlabelled rows.

    @classmethod
    def create_empty(cls, row_count: int) -> RowScores:
        labels = np.full(row_count, NO_LABEL, np.int32)
        margins = np.zeros((row_count, MARGIN_COUNT), np.float32)
        return cls(labels, labels.copy(), margins, np.zeros(row_count, np.int32), np.zeros(row_count, np.int32))

    def append_rows(self, row_count: int) -> RowScores:
        empty = vars(self.create_empty(row_count))
        return RowScores(**{name: np.concatenate([array, empty[name]]) for name, array in vars(self).items()})

    def rescore(
        self,
        rows: np.ndarray,
        scorers: list[Scorer],
        weights: np.ndarray,
        classes: np.ndarray,
        fixed_primary: np.ndarray,
        training_size: int,
    ) -> RowScores:
        """Return a copy with new scores for `rows`. `classes` are the scorers' columns; there may be no scorers."""
        updated = replace(self, **{name: array.copy() for name, array in vars(self).items()})
        updated.training_sizes[rows] = training_size
        updated.margins[rows] = 0
        # A suggestion is out of sample even for a row that was labelled before any scoring.
        np.copyto(updated.primary, fixed_primary, where=updated.primary == NO_LABEL)
        if not scorers:
            fallback = classes[0] if len(classes) else NO_LABEL
            updated.primary[rows] = np.where(fixed_primary[rows] == NO_LABEL, fallback, fixed_primary[rows])
            updated.alternative[rows] = NO_LABEL
            return updated
        cells_per_row = max(len(classes), _SCORES_PER_BLOCK // _ROWS_PER_BLOCK)
        for chunk in make_chunk_slices(len(rows), cells_per_row, _SCORES_PER_BLOCK):
            block = rows[chunk]
            scores = np.array([scorer.score(block) for scorer in scorers])
            primary, alternative, margins = _compare_candidates(scores, weights, classes, fixed_primary[block])
            updated.primary[block], updated.alternative[block] = primary, alternative
            updated.margins[block, : len(scorers)] = margins
        if len(free_rows := rows[fixed_primary[rows] == NO_LABEL]):
            # Scales differ between fits and estimators, which would spoil a calibration across rounds.
            medians = np.median(np.abs(updated.margins[free_rows]), axis=0).clip(_MIN_MEDIAN_MARGIN)
            updated.margins[free_rows] *= _MEDIAN_TOTAL_MARGIN / len(scorers) / medians
        return updated


def _compare_candidates(
    scores: np.ndarray, weights: np.ndarray, classes: np.ndarray, fixed_primary: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`scores` is scorers × rows × classes. A suggested class that no labelled row has gets margins of 0."""
    indices = np.arange(scores.shape[1])
    combined = np.tensordot(weights[: len(scores)], scores, 1)
    primary = np.where(fixed_primary == NO_LABEL, classes[combined.argmax(axis=1)], fixed_primary)
    columns = np.minimum(np.searchsorted(classes, primary), len(classes) - 1)
    is_scored = classes[columns] == primary
    combined[indices[is_scored], columns[is_scored]] = -np.inf
    alternative_columns = combined.argmax(axis=1)
    margins = (scores[:, indices, columns] - scores[:, indices, alternative_columns]) * is_scored
    return primary, classes[alternative_columns], margins.T
