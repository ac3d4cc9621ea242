"""Serialization of Fourier models."""

from typing import Any

import numpy as np

from optiboost.data.encoding import Encoder
from optiboost.learners.fourier.pairing import MAX_PAIRINGS, N_BASE_FREQUENCIES
from optiboost.learners.fourier.scorer import FourierScorer
from optiboost.learners.toolkit.arrays import ArrayReader, ArrayWriter, check_condition
from optiboost.learners.toolkit.inputs import InputTransformer

_MAX_BACKGROUND_ROWS = 1000  # The time to compute importances is quadratic in the number of rows.


def write_fourier_models(models: FourierScorer, writer: ArrayWriter) -> dict[str, Any]:
    """Add the arrays of `models` to `writer`, and return the manifest entry that references them."""
    entry = models.inputs.to_arrays(writer) | {
        "frequencies": writer.add(models.frequencies),
        "classes": writer.add(models.classes),
        "coefficients": writer.add(models.coefficients),
        "intercepts": writer.add(models.intercepts),
    }
    if models.background is not None:
        entry["background"] = writer.add(models.background)
    return entry


def read_fourier_models[Models: FourierScorer](
    cls: type[Models], entry: dict[str, Any], reader: ArrayReader, encoder: Encoder, n_classes: int
) -> Models:
    """Invert `write_fourier_models`, validating every shape and index."""
    inputs = InputTransformer.from_arrays(entry, reader, encoder)
    frequencies = reader.read_array(entry, "frequencies", np.float16, (len(inputs), None))
    classes = reader.read_array(entry, "classes", np.int64, min_value=0, max_value=n_classes - 1)
    check_condition(
        0 < len(classes) == len(set(classes.tolist())), "the classes of the Fourier models are not distinct"
    )
    intercepts = reader.read_array(entry, "intercepts", np.float64, (None, len(classes)))
    check_condition(frequencies.shape[1] and len(intercepts), "there are no Fourier features")
    coefficients = reader.read_array(entry, "coefficients", np.float16, (*intercepts.shape, None))
    base_size = frequencies.shape[1]
    max_pairings = MAX_PAIRINGS if base_size == N_BASE_FREQUENCIES else 1
    n_pairings, remainder = divmod(coefficients.shape[2], 2 * base_size)
    check_condition(1 <= n_pairings <= max_pairings and not remainder, "the coefficients do not match the frequencies")
    background = None
    if "background" in entry:
        background = reader.read_array(entry, "background", np.float16, (None, len(inputs)))
        check_condition(
            0 < len(background) <= _MAX_BACKGROUND_ROWS, f"'background' has an invalid row count {len(background)}"
        )
    return cls(inputs, frequencies, classes, coefficients, intercepts, background)
