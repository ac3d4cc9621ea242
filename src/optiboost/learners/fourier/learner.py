"""The smooth weak learner: weighted ridge regression on random Fourier features."""

from optiboost.data.table import Table
from optiboost.learners.base import Batch, HypothesisSearch, Learner
from optiboost.learners.fourier.basis import FourierBasis, fit_basis
from optiboost.learners.fourier.search import RidgeSearch
from optiboost.learners.fourier.training_rows import TrainingRows, select_training_rows
from optiboost.runtime.blas import serial_blas
from optiboost.runtime.validation import validate_parameter


class RandomFeatures(Learner):
    """A linear classifier on random Fourier features, which approximates one with a Gaussian kernel.

    Its hypotheses are probabilistic: each divides its vote among the classes in proportion to its clipped scores.
    The features are drawn once per voter group, and contain no training rows.

    Parameters
    ----------
    n_frequencies : int or "auto", default="auto"
        Each gives a sine and a cosine feature. "auto" selects up to 1,280. It selects fewer if label noise dominates
        the approximation error of the features, and for many rows, columns or classes. From 512 upwards, its
        frequencies are the sums and differences of 256 base frequencies, which makes prediction faster.
    bandwidth : float or "auto", default="auto"
        The kernel's width, relative to the root mean squared distance between rows.
    alpha : float or "auto", default="auto"
        The ridge penalty. "auto" values of `bandwidth` and `alpha` are tuned on up to 450 rows of the voter group,
        by the loss of predicting each row from the preceding ones.
    metric : "learned" or "euclidean", default="learned"
        "learned" scales up the directions along which the label changes. It uses only the labels of rows that
        every voter of the voter group trains on.
    max_rows : int, default=12000
        The maximum number of rows that a hypothesis is fitted on. Its edge is measured on all of the voter's rows.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from optiboost import AdaBoostStarClassifier, RandomFeatures
    >>> X, y = make_circles(300, noise=0.05, factor=0.5, random_state=0)
    >>> model = AdaBoostStarClassifier(RandomFeatures(), n_estimators=1, random_state=0).fit(X[:200], y[:200])
    >>> model.score(X[200:], y[200:])
    1.0
    """

    shares_work = True

    def __init__(
        self,
        n_frequencies: int | str = "auto",
        *,
        bandwidth: float | str = "auto",
        alpha: float | str = "auto",
        metric: str = "learned",
        max_rows: int = 12_000,
    ) -> None:
        self.n_frequencies = n_frequencies
        self.bandwidth = bandwidth
        self.alpha = alpha
        self.metric = metric
        self.max_rows = max_rows

    def check(self, table: Table, n_classes: int) -> None:
        validate_parameter("n_frequencies", self.n_frequencies, "auto", minimum=1)
        validate_parameter("n_frequencies", self.n_frequencies, "auto", interval="[1, 10000]")
        validate_parameter("bandwidth", self.bandwidth, "auto", interval="[1e-06, 1e+06]")
        validate_parameter("alpha", self.alpha, "auto", interval="[1e-06, 1e+06]")
        validate_parameter("metric", self.metric, "learned", "euclidean")
        validate_parameter("max_rows", self.max_rows, minimum=1)

    def start(self, batch: Batch) -> HypothesisSearch:
        sample = batch.sample

        def build_rows() -> TrainingRows:
            return select_training_rows(sample, self.max_rows, batch.is_single_voter)

        def build_basis() -> FourierBasis:
            return fit_basis(
                rows,
                sample.n_classes,
                n_frequencies=None if self.n_frequencies == "auto" else int(self.n_frequencies),
                use_learned_metric=self.metric == "learned",
                bandwidth=None if self.bandwidth == "auto" else float(self.bandwidth),
                ridge_penalty=None if self.alpha == "auto" else float(self.alpha),
                seed=batch.voter_group_seed,
            )

        with serial_blas:
            rows = sample.cache.get_or_compute(("fourier rows", self.max_rows), build_rows)
            basis = sample.cache.get_or_compute(("fourier basis", batch.voter_group_seed), build_basis)
        return RidgeSearch(rows, basis, batch)

    def batch_size(self, table: Table, n_rows: int, n_classes: int) -> int:
        return min(16, max(1, 4_000_000 // (n_rows * n_classes)))

    def needs_pairs(self, n_classes: int) -> bool:
        return True

    def default_rounds(self, n_classes: int) -> int:
        return 3

    def hypothesis_bytes(self, n_rows: int, n_classes: int) -> int:
        return 800_000 if self.n_frequencies == "auto" else 20 * int(self.n_frequencies) * n_classes
