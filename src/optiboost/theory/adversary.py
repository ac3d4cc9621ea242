"""A weak learner that keeps its edge and generalises badly, after Høgsgaard, Larsen and Ritzert, 2023."""

import math
from dataclasses import dataclass, field

import numpy as np

from optiboost.runtime.validation import validate_parameter
from optiboost.theory.adversary_kernels import find_first_with_edge
from optiboost.theory.instances import Instance, Seed, draw_random_signs

_MAX_CACHED_ORDERS = 64


@dataclass(frozen=True)
class PointLabels:
    """A hypothesis on a finite set of points.

    Parameters
    ----------
    labels : ndarray of shape (n_points,)
    """

    labels: np.ndarray

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Look up the label of each row's point."""
        return self.labels.take(X[:, 0].astype(np.intp))


@dataclass(frozen=True, eq=False)
class Adversary:
    """A `WeakLearner` that knows the concept, and maximises its errors on the first r points of zero weight.

    Among hypotheses with an edge of 2γ it returns the one that misclassifies most of these points. If none has
    that edge, it returns the one of largest edge.

    Parameters
    ----------
    instance : Instance
        The hypotheses and the concept.
    gamma : float
        The weak learner's advantage γ, in (0, 0.5). An edge is twice an advantage.
    r : int, default=8
        The number of target points.
    anchor : int, optional
        The index of a hypothesis that is returned whenever its edge is at least 2γ.

    Examples
    --------
    >>> instance = adversarial_instance(32, n_hypotheses=256, random_state=0)
    >>> X, y = instance.sample(20, random_state=1)
    >>> hypothesis = Adversary(instance, gamma=0.1).learn(X, y, np.full(20, 1 / 20))
    >>> bool(np.mean(hypothesis.predict(X) * y) >= 0.19)
    True
    """

    instance: Instance
    gamma: float
    r: int = 8
    anchor: int | None = None
    _order_cache: dict[bytes, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        validate_parameter("gamma", self.gamma, interval="(0, 0.5)")
        validate_parameter("r", self.r, minimum=1)
        validate_parameter("anchor", self.anchor, None, minimum=0)
        if (self.anchor or 0) >= len(self.instance.H):
            raise ValueError(f"anchor must be a hypothesis index below {len(self.instance.H)}. Got {self.anchor}.")

    def learn(
        self, X: np.ndarray, y: np.ndarray, weights: np.ndarray, rng: np.random.Generator | None = None
    ) -> PointLabels:
        """Choose a hypothesis.

        Parameters
        ----------
        X : ndarray of shape (n_rows, 1)
            The points.
        y : ndarray of shape (n_rows,)
            Their labels, ±1.
        weights : ndarray of shape (n_rows,)
            The row weights, which sum to 1.
        rng : Generator, optional
            It is not used.

        Returns
        -------
        PointLabels
        """
        H = self.instance.H
        concept = self.instance.concept
        signed_weights = np.bincount(X[:, 0].astype(np.intp), weights * y, len(concept))
        if len(signed_weights) > len(concept):
            raise ValueError(f"The instance has points 0 to {len(concept) - 1}, but X holds {len(signed_weights) - 1}.")
        if self.anchor is not None and np.einsum("p,p", H[self.anchor], signed_weights) >= 2 * self.gamma:
            return PointLabels(H[self.anchor])
        order = self._sort_worst_first(np.flatnonzero(signed_weights == 0)[: self.r])
        return PointLabels(H[find_first_with_edge(H, order, signed_weights, 2 * self.gamma)])

    def _sort_worst_first(self, targets: np.ndarray) -> np.ndarray:
        """Order the hypotheses by accuracy on `targets`. It is cached, since a voter's targets never change."""
        order = self._order_cache.get(targets.tobytes())
        if order is None:
            if len(self._order_cache) >= _MAX_CACHED_ORDERS:
                self._order_cache.clear()
            n_correct = (self.instance.H[:, targets] == self.instance.concept[targets]).sum(axis=1)
            order = np.argsort(n_correct, kind="stable")
            self._order_cache[targets.tobytes()] = order
        return order


def adversarial_instance(
    u: int, r: int = 8, n_hypotheses: int = 4096, *, anchored: bool = True, random_state: Seed = None
) -> Instance:
    """Build an instance of u equally likely points with random labels, and random hypotheses.

    Parameters
    ----------
    u : int
        The number of points, at least 2r.
    r : int, default=8
        The number of points that the anchor misclassifies.
    n_hypotheses : int, default=4096
        The number of hypotheses.
    anchored : bool, default=True
        Whether hypothesis 0 is correct on all but the last r points. That keeps γ from shrinking as u grows.
    random_state : int, Generator or None
        The seed.

    Returns
    -------
    Instance

    Examples
    --------
    >>> instance = adversarial_instance(32, random_state=0)
    >>> instance.error(instance.H[0])
    0.25
    """
    validate_parameter("r", r, minimum=1)
    validate_parameter("u", u, minimum=2 * r)
    validate_parameter("n_hypotheses", n_hypotheses, minimum=2)
    rng = np.random.default_rng(random_state)
    H = draw_random_signs(n_hypotheses, u, rng)
    (concept,) = draw_random_signs(1, u, rng)
    if anchored:
        H[0] = np.append(concept[:-r], -concept[-r:])
    return Instance(H, concept, np.full(u, 1 / u))


def rows_leaving_unseen(u: int, r: int) -> int:
    """The sample size m = u·ln(u/r), at which about r of u equally likely points stay unseen.

    Parameters
    ----------
    u : int
        The number of points.
    r : int
        The number to stay unseen.

    Returns
    -------
    int

    Examples
    --------
    >>> rows_leaving_unseen(256, 8)
    888
    """
    return math.ceil(u * math.log(u / r))
