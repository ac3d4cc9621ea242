"""The rows that a voter group's Fourier models are fitted on. Learners with different metrics share them."""

from dataclasses import dataclass

import numpy as np

from optiboost.learners.sample import TrainingSample
from optiboost.learners.toolkit.input_selection import build_candidate_inputs, select_relevant_inputs
from optiboost.learners.toolkit.inputs import InputTransformer
from optiboost.learners.toolkit.synthetic_background import generate_synthetic_points

_MAX_INPUTS = 256
_MAX_INPUT_SELECTION_ROWS = 4000


@dataclass(frozen=True)
class TrainingRows:
    """Shuffled rows of a sample, starting with the rows that every voter trains on.

    Attributes
    ----------
    indices : ndarray
        The indices of the rows in the sample.
    n_shared_rows : int
        The number of leading rows that every voter trains on.
    inputs : Inputs
    points : ndarray of float32, rows × inputs
    targets : ndarray of float32, rows × targets
        An indicator of each class, or only of the second if there are two.
    background : ndarray of float16, points × inputs
        Synthetic points with the means and variances of `points`.
    """

    indices: np.ndarray
    n_shared_rows: int
    inputs: InputTransformer
    points: np.ndarray
    targets: np.ndarray
    background: np.ndarray


def _count_excludable_units(sample: TrainingSample) -> int:
    """Bound the size of A0, the leading units that Sub-Sample can exclude: a third of the sample's, plus up to 2."""
    return len(np.unique(sample.unit_indices)) // 3 + 2


def select_training_rows(sample: TrainingSample, max_rows: int, is_single_voter: bool) -> TrainingRows:
    """Draw at most `max_rows` rows, independently of their labels. With `is_single_voter`, all rows are shared."""
    permutation = np.random.default_rng(len(sample)).permutation(len(sample))[:max_rows]
    indices = np.argsort(sample.unit_indices, kind="stable")[permutation]
    unit_indices = sample.unit_indices[indices]
    is_shared = unit_indices >= (0 if is_single_voter else _count_excludable_units(sample))
    # Sort the unshared rows by unit index, so that the rows that one voter excludes are nearly contiguous.
    unshared_indices = indices[~is_shared][np.argsort(unit_indices[~is_shared], kind="stable")]
    indices = np.concatenate([indices[is_shared], unshared_indices])
    n_shared_rows = int(is_shared.sum()) or len(indices)

    table = sample.table.select_rows(sample.rows[indices])
    classes = np.arange(sample.n_classes) if sample.n_classes > 2 else [1]
    targets = (sample.labels[indices, None] == classes).astype(np.float32)
    candidates = build_candidate_inputs(table.select_rows(slice(_MAX_INPUT_SELECTION_ROWS)))
    shared_slice = slice(min(n_shared_rows, _MAX_INPUT_SELECTION_ROWS))
    inputs = select_relevant_inputs(candidates, table.select_rows(shared_slice), targets[shared_slice], _MAX_INPUTS)
    points = inputs.transform(table).astype(np.float32)
    background = generate_synthetic_points(points).astype(np.float16)
    return TrainingRows(indices, n_shared_rows, inputs, points, targets, background)
