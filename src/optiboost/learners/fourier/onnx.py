"""ONNX export of Fourier models. The operators mirror `optiboost.learners.fourier.scorer`."""

import numpy as np

from optiboost.learners.fourier.pairing import compute_paired_frequencies
from optiboost.learners.fourier.scorer import MIN_CLASS_SCORE, FourierScorer
from optiboost.runtime.onnx_graph import GraphBuilder


def _build_angles(graph: GraphBuilder, table: str, models: FourierScorer) -> str:
    if not len(models.inputs):
        return graph.repeat_for_rows(np.zeros(models.n_frequencies), table)
    base_frequencies = graph("Mul", graph.cast(models.frequencies, float), 2 * np.pi)
    angles = graph("MatMul", models.inputs.to_onnx(graph, table), base_frequencies)
    base_size = models.frequencies.shape[1]
    if models.n_frequencies == base_size:
        return angles
    # Pairing the identity matrix gives the two base indices and the sign that each frequency is composed of.
    pairs = compute_paired_frequencies(np.eye(base_size), models.n_frequencies).T
    first_indices, second_indices = np.nonzero(pairs)[1].reshape(-1, 2).T
    signs = pairs[np.arange(len(pairs)), second_indices]
    signed = graph("Mul", graph("Gather", angles, second_indices, axis=1), signs)
    return graph("Add", graph("Gather", angles, first_indices, axis=1), signed)


def _build_linear_scores(graph: GraphBuilder, table: str, models: FourierScorer) -> str:
    """Build rows × (hypotheses · classes), without intercepts. float16 is upcast when the graph is loaded."""
    angles = _build_angles(graph, table, models)
    cosines = graph("Sin", graph("Add", angles, np.pi / 2))  # More runtimes implement Sin than Cos for float64.
    sines = graph("Sin", angles)
    cosine_coefficients, sine_coefficients = np.split(models.coefficients.reshape(-1, 2 * models.n_frequencies).T, 2)
    cosine_sums = graph("MatMul", cosines, graph.cast(cosine_coefficients, float))
    sine_sums = graph("MatMul", sines, graph.cast(sine_coefficients, float))
    return graph("Div", graph("Add", cosine_sums, sine_sums), models.n_frequencies**0.5)


def build_fourier_probabilities(graph: GraphBuilder, table: str, models: FourierScorer) -> str:
    """Build class probabilities, as rows × hypotheses × `models.classes`."""
    linear = graph("Reshape", _build_linear_scores(graph, table, models), [0, *models.intercepts.shape])
    clipped = graph("Clip", graph("Add", linear, models.intercepts), 0.0, 1.0)
    positive = graph("Add", clipped, MIN_CLASS_SCORE)
    return graph("Div", positive, graph("ReduceSum", positive, [2]))
