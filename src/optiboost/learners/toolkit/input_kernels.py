"""The kernel that transforms table values into the inputs of a linear or Fourier model."""

import math

import numpy as np

from optiboost.runtime.jit import kernel
from optiboost.runtime.pointers import get_pointer

NUMERIC_CODE = -1
MISSING_CODE = -2
MAX_Z_SCORE = 1e6


@kernel
def transform_inputs(
    values: np.ndarray,
    features: np.ndarray,
    codes: np.ndarray,
    means: np.ndarray,
    scales: np.ndarray,
    inputs: np.ndarray,
) -> None:
    """Fill `inputs` with the transformation documented in `optiboost.learners.toolkit.inputs.InputTransformer`."""
    for row in range(len(values)):
        input_row = get_pointer(values[row])
        output_row = get_pointer(inputs[row])
        for j in range(len(features)):
            x = input_row[features[j]]
            if codes[j] == NUMERIC_CODE:
                z = min(max((x - means[j]) * scales[j], -MAX_Z_SCORE), MAX_Z_SCORE) if x == x else 0.0
                output_row[j] = z / math.sqrt(1.0 + z * z / 9.0)
            else:
                output_row[j] = scales[j] * (x != x if codes[j] == MISSING_CODE else x == codes[j])
