"""The labels and weights given to `fit`."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from optiboost.data.labels import encode_labels
from optiboost.data.weights import check_class_weight, check_sample_weight
from optiboost.training.weighting import Weighting

type ClassWeight = Mapping[Any, float] | Literal["balanced"] | None


class Targets(NamedTuple):
    classes: np.ndarray
    labels: np.ndarray  # for each row, its index in `classes`
    weighting: Weighting
    zero_weight_mask: np.ndarray


def read_targets(y: ArrayLike, sample_weight: ArrayLike | None, class_weight: ClassWeight, n_rows: int) -> Targets:
    classes, labels = encode_labels(y, n_rows)
    weighting = Weighting(check_sample_weight(sample_weight, n_rows), check_class_weight(class_weight, classes))
    zero_weight_mask = np.zeros(n_rows, bool)
    if weighting.sample_weight is not None:
        zero_weight_mask |= weighting.sample_weight == 0
    if isinstance(weighting.class_weight, np.ndarray):
        zero_weight_mask |= (weighting.class_weight == 0)[labels]
    if zero_weight_mask.all():
        raise ValueError("Sample weights must contain at least one non-zero number, but every row's weight is zero.")
    return Targets(classes, labels, weighting, zero_weight_mask)
