"""The adversarial weak learner's search."""

import numpy as np

from optiboost.runtime.jit import summing_kernel


@summing_kernel
def find_first_with_edge(H: np.ndarray, order: np.ndarray, signed_weights: np.ndarray, min_edge: float) -> int:
    """Return the first hypothesis in `order` whose edge is at least `min_edge`, or else the one of largest edge."""
    best_index = 0
    best_edge = -2.0
    for j in order:
        hypothesis = H[j]
        edge = 0.0
        for point in range(len(hypothesis)):
            edge += hypothesis[point] * signed_weights[point]
        if edge >= min_edge:
            return j
        if edge > best_edge:
            best_index = j
            best_edge = edge
    return best_index
