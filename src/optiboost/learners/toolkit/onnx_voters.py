"""ONNX operators that sum probabilistic hypotheses per voter."""

import numpy as np

from optiboost.runtime.onnx_graph import GraphBuilder


def build_voter_scores(
    graph: GraphBuilder,
    probabilities: str,
    classes: np.ndarray,
    voter_indices: np.ndarray,
    weights: np.ndarray,
    shape: tuple[int, ...],
) -> str:
    """Sum `probabilities` (rows × hypotheses × `classes`) to rows × `shape`, which is (voters, all classes)."""
    n_voters, n_classes = shape
    rounds = np.empty(len(voter_indices), int)
    rounds[np.argsort(voter_indices, kind="stable")] = np.concatenate(
        [np.arange(count) for count in np.bincount(voter_indices)]
    )
    # The hypotheses of each voter, padded to equal length with zero weights.
    hypothesis_indices = np.zeros((n_voters, rounds.max() + 1), np.int64)
    hypothesis_indices[voter_indices, rounds] = np.arange(len(rounds))
    padded_weights = np.zeros((*hypothesis_indices.shape, 1))
    padded_weights[voter_indices, rounds, 0] = weights
    weighted = graph("Mul", graph("Gather", probabilities, hypothesis_indices, axis=1), padded_weights)
    scores = graph("ReduceSum", weighted, [2], keepdims=0)
    if np.array_equal(classes, np.arange(n_classes)):
        return scores
    return graph("MatMul", scores, (classes[:, None] == np.arange(n_classes)).astype(float))
