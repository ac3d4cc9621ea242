"""The ONNX graph of a fitted model: encode the columns, score each voter, vote and calibrate."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from optiboost.model.calibration import LOG_OFFSET, LOGIT_GAP_THRESHOLD, Calibration
from optiboost.model.fitted import FittedModel
from optiboost.model.voters import Voters
from optiboost.runtime.onnx_graph import GraphBuilder
from optiboost.serialization.onnx.inputs import add_input_nodes


def _add_score_nodes(graph: GraphBuilder, table: str, voters: Voters) -> str:
    """Add nodes for the scores (rows × voters × classes)."""
    terms = [
        component.hypotheses.to_onnx(graph, table, component.voter_indices, component.weights, voters.offsets.shape)
        for component in voters.merged_components
    ]
    if not terms or voters.offsets.any():
        terms.insert(0, graph.repeat_for_rows(voters.offsets, table))
    return graph.sum_values(terms)


def _add_majority_vote_nodes(graph: GraphBuilder, scores: str, n_classes: int) -> str:
    """Add nodes for the predicted classes (rows × 1), breaking ties as `compute_majority_vote` does."""
    one_hot_votes = graph("Equal", graph("ArgMax", scores, axis=2), np.arange(n_classes, dtype=np.int64))
    vote_counts = graph("ReduceSum", graph.cast(one_hot_votes, float), [1], keepdims=0)
    has_max_count = graph("Equal", vote_counts, graph("ReduceMax", vote_counts, [1]))
    score_sums = graph("ReduceSum", scores, [1], keepdims=0)
    return graph("ArgMax", graph("Where", has_max_count, score_sums, -np.inf), axis=1)


def _add_logit_nodes(graph: GraphBuilder, mean_scores: str, calibrations: Sequence[Calibration], n_classes: int) -> str:
    """Add nodes for the logits. The last axes of `mean_scores` are calibrations (if several) and classes."""
    linear = np.array([[calibration.linear] for calibration in calibrations], float)
    logarithmic = np.array([[calibration.logarithmic] for calibration in calibrations], float)
    intercepts = np.array([calibration.intercepts or (0.0,) * n_classes for calibration in calibrations], float)
    logarithms = graph("Mul", graph("Log", graph("Add", mean_scores, LOG_OFFSET)), logarithmic)
    return graph.sum_values([graph("Mul", mean_scores, linear), logarithms, graph.add_constant(intercepts)])


def _add_vote_score_nodes(graph: GraphBuilder, scores: str, voters: Voters) -> str:
    """Add nodes equivalent to `VotingRule.compute_vote_scores`, with shape rows × votes × classes."""
    rule = voters.rule
    groups_by_vote = rule.get_groups_by_vote(voters.voter_groups)
    if rule.by_voter_group:
        is_member = (groups_by_vote[:, None] == voters.voter_groups).astype(float)
        scores = graph("Div", graph("MatMul", is_member, scores), is_member.sum(axis=1, keepdims=True))
    if rule.calibrations:
        scores = _add_logit_nodes(
            graph, scores, [rule.calibrations[voter_group] for voter_group in groups_by_vote], voters.n_classes
        )
    return scores


def _add_logit_adjustment_nodes(graph: GraphBuilder, logits: str, predicted_classes: str, n_classes: int) -> str:
    """Add nodes that make the predicted class the argmax, as in `Calibration.compute_logits`."""
    is_predicted = graph("Equal", predicted_classes, np.arange(n_classes, dtype=np.int64))
    predicted_logits = graph("GatherElements", logits, predicted_classes, axis=1)
    max_other_logits = graph("ReduceMax", graph("Where", is_predicted, -np.inf, logits), [1])
    logit_gaps = graph("Sub", predicted_logits, max_other_logits)
    adjusted_logits = graph(
        "Add",
        max_other_logits,
        graph(
            "Div",
            LOGIT_GAP_THRESHOLD**2,
            graph("Sub", 2 * LOGIT_GAP_THRESHOLD, graph("Min", logit_gaps, LOGIT_GAP_THRESHOLD)),
        ),
    )
    return graph(
        "Where",
        is_predicted,
        graph("Where", graph("Less", logit_gaps, LOGIT_GAP_THRESHOLD), adjusted_logits, predicted_logits),
        logits,
    )


def _convert_labels(classes: np.ndarray) -> np.ndarray:
    if classes.dtype.kind == "b" or classes.dtype == np.uint64:
        return classes
    if classes.dtype.kind in "iuf":
        return classes.astype(float if classes.dtype.kind == "f" else np.int64)
    texts = [label.decode() if isinstance(label, bytes) else str(label) for label in classes]
    return np.array(texts, object)


def to_onnx(fitted: FittedModel) -> Any:
    """Export the model as an `onnx.ModelProto`."""
    graph = GraphBuilder()
    voters = fitted.ensemble.voters
    calibration = fitted.ensemble.calibration
    labels = _convert_labels(fitted.classes)
    scores = _add_score_nodes(graph, add_input_nodes(graph, fitted.encoder), voters)
    predicted_classes = _add_majority_vote_nodes(graph, _add_vote_score_nodes(graph, scores, voters), voters.n_classes)
    mean_scores = graph("Div", graph("ReduceSum", scores, [1], keepdims=0), float(voters.n_voters))
    logits = _add_logit_nodes(graph, mean_scores, [calibration], voters.n_classes)
    if calibration.enforces_predicted_class:
        logits = _add_logit_adjustment_nodes(graph, logits, predicted_classes, voters.n_classes)
    if len(labels) < voters.n_classes:
        logits = graph("Gather", logits, [0], axis=1)
    graph.add_output("label", graph("Gather", labels, graph("Reshape", predicted_classes, [-1])), labels.dtype)
    graph.add_output("probabilities", graph("Softmax", logits, axis=1), float, len(labels))
    columns = fitted.encoder.names
    return graph.build_model({"classes": json.dumps(labels.tolist()), "columns": json.dumps(columns)})
