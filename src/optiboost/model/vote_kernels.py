"""The Numba kernel for majority voting."""

import numpy as np

from optiboost.runtime.jit import kernel
from optiboost.runtime.pointers import get_pointer, offset_pointer


@kernel
def count_votes(
    scores: np.ndarray, votes: np.ndarray, predicted_classes: np.ndarray, mean_scores: np.ndarray, counts: np.ndarray
) -> None:
    """Compute each voter's vote, the predicted classes and the mean scores from `scores` (voters × classes × rows).

    A voter breaks ties by the first class. A tied vote is broken by the larger mean score, then by the first class.
    `mean_scores` and `counts` must be zeroed, and `mean_scores` has one extra row of scratch space.
    """
    n_voters, n_classes, n_rows = scores.shape
    total = get_pointer(mean_scores)
    count = get_pointer(counts)
    best_class = get_pointer(predicted_classes)
    max_scores = offset_pointer(total, n_classes * n_rows)
    for voter in range(n_voters):
        for i in range(n_rows):
            max_scores[i] = -np.inf
        for label in range(n_classes):
            score = offset_pointer(get_pointer(scores), (voter * n_classes + label) * n_rows)
            class_total = offset_pointer(total, label * n_rows)
            for i in range(n_rows):  # Every load comes before every store, so that the loop has no branch.
                value = score[i]
                max_score = max_scores[i]
                max_class = best_class[i]
                running_total = class_total[i]
                max_scores[i] = value if value > max_score else max_score
                best_class[i] = label if value > max_score else max_class
                class_total[i] = running_total + value
        for i in range(n_rows):
            get_pointer(votes)[voter * n_rows + i] = best_class[i]
            count[best_class[i] * n_rows + i] += 1
    if n_voters > 1:
        for index in range(n_classes * n_rows):
            total[index] /= n_voters
    # `best_class` holds the last voter's vote. Compare it with each other voter's vote.
    for voter in range(n_voters - 1):
        for i in range(n_rows):
            label = get_pointer(votes)[voter * n_rows + i]
            candidate_index = label * n_rows + i
            best_index = best_class[i] * n_rows + i
            is_tie_preferred = (total[candidate_index] > total[best_index]) | (
                (total[candidate_index] == total[best_index]) & (candidate_index < best_index)
            )
            best_class[i] += (label - best_class[i]) * (
                (count[candidate_index] > count[best_index])
                | ((count[candidate_index] == count[best_index]) & is_tie_preferred)
            )
