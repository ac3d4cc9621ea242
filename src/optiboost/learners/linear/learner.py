"""The linear weak learner."""

import numpy as np

from optiboost.data.table import Table
from optiboost.learners.base import Batch, HypothesisSearch, Learner, Weights
from optiboost.learners.linear.hypotheses import LinearModels
from optiboost.learners.linear.regression import RegressionProblem
from optiboost.learners.sample import TrainingSample
from optiboost.learners.toolkit.rows import iter_sample_chunks
from optiboost.runtime.blas import serial_blas
from optiboost.runtime.validation import validate_parameter
from optiboost.text.embeddings import TextModel

_MAX_ELEMENTS = 10_000_000
_MIN_ROWS = 10_000
_MAX_ROWS = 100_000


def _compute_max_rows(sample: TrainingSample) -> int:
    """Limit the rows by memory: each voter group stores a copy of its rows, and one value per row and class."""
    elements_per_row = sample.n_classes + (0 if sample.table.is_sparse else sample.table.values.shape[1])
    return min(max(_MAX_ELEMENTS // elements_per_row, _MIN_ROWS), _MAX_ROWS)


class _LinearSearch(HypothesisSearch):
    def __init__(self, regression: RegressionProblem, batch: Batch) -> None:
        self._regression = regression
        self._sample = batch.sample
        self._predictions = np.zeros((*batch.membership_mask.shape, batch.sample.n_classes))
        self._models: list[list[LinearModels]] = [[] for _ in batch.seeds]

    def fit_round(self, weights: Weights, voters: np.ndarray) -> np.ndarray:
        sample = self._sample
        for voter in voters:
            row_weights = weights.get_voter_weights(voter)
            if row_weights.ndim == 2:
                # These are class rewards. The true class's exceeds the others by the weight of the row's pairs.
                row_weights = row_weights.max(axis=1) - row_weights.mean(axis=1)
            with serial_blas:
                self._models[voter].append(self._regression.fit(row_weights, sample.monitor))
        latest_models = LinearModels.concatenate([self._models[voter][-1] for voter in voters])
        for chunk, table in iter_sample_chunks(sample):
            # Rounding removes the low-order bits, which BLAS computes differently for different numbers of voters.
            self._predictions[voters, chunk] = latest_models.compute_probabilities(table).transpose(0, 2, 1).round(7)
        return self._predictions

    def get_hypotheses(self, voters: np.ndarray, rounds: np.ndarray) -> LinearModels:
        return LinearModels.concatenate([self._models[v][t] for v, t in zip(voters, rounds, strict=True)])


class Linear(Learner):
    """Logistic regression with a ridge penalty, on numeric, categorical and text columns.

    Its hypotheses are probabilistic: each divides its vote among the classes by its probabilities. Numeric columns are
    standardised and softly clipped. A category gets a coefficient if at least two rows have it. Sparse input stays
    sparse.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        The penalty, which is 1 / C in scikit-learn's `LogisticRegression`. "auto" chooses it by cross-validation
        within each voter group's rows.
    max_rows : int or "auto", default="auto"
        The maximum number of rows that a hypothesis is fitted on. Its edge is measured on all of the voter's rows.
        "auto" is 100,000, decreasing to 10,000 with many dense columns or classes.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from optiboost import Linear, OptimalBoostClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = OptimalBoostClassifier(Linear(), random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """

    shares_work = True

    def __init__(self, alpha: float | str = "auto", *, max_rows: int | str = "auto") -> None:
        self.alpha = alpha
        self.max_rows = max_rows

    def check(self, table: Table, n_classes: int) -> None:
        validate_parameter("alpha", self.alpha, "auto", interval="[1e-06, 1e+06]")
        validate_parameter("max_rows", self.max_rows, "auto", minimum=1)

    def start(self, batch: Batch) -> HypothesisSearch:
        return self.start_on_text(batch, None)

    def start_on_text(self, batch: Batch, text_model: TextModel | None) -> HypothesisSearch:
        """Like `start`, but add the embeddings of `text_model` to the n-gram features."""

        def build_regression() -> RegressionProblem:
            penalty = None if self.alpha == "auto" else float(self.alpha)
            max_rows = _compute_max_rows(batch.sample) if self.max_rows == "auto" else int(self.max_rows)
            with serial_blas:
                return RegressionProblem(batch.sample, text_model, penalty, max_rows)

        return _LinearSearch(
            batch.sample.cache.get_or_compute(("regression", self.alpha, self.max_rows), build_regression), batch
        )

    def batch_size(self, table: Table, n_rows: int, n_classes: int) -> int:
        return min(16, max(1, 4_000_000 // (n_rows * n_classes)))

    def needs_pairs(self, n_classes: int) -> bool:
        return True

    def default_rounds(self, n_classes: int) -> int:
        return 1

    def hypothesis_bytes(self, n_rows: int, n_classes: int) -> int:
        return 10_000 * n_classes
