"""Learning problems on a finite set of points, where any classifier's error is known exactly."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from optiboost.leakage.drift import DriftWarning
from optiboost.runtime.validation import validate_parameter

MAX_CELLS = 2**30

type Seed = int | np.random.SeedSequence | np.random.Generator | None


@dataclass(frozen=True)
class Instance:
    """A learning problem on the points 0 to n_points − 1.

    Parameters
    ----------
    H : ndarray of shape (n_hypotheses, n_points)
        Each hypothesis's label for each point, ±1.
    concept : ndarray of shape (n_points,)
        Each point's true label, ±1.
    probabilities : ndarray of shape (n_points,)
        Each point's probability.

    Examples
    --------
    >>> instance = Instance(np.array([[1, 1]]), np.array([1, -1]), np.array([0.75, 0.25]))
    >>> instance.error(instance.H[0])
    0.25
    """

    H: np.ndarray
    concept: np.ndarray
    probabilities: np.ndarray

    def __post_init__(self) -> None:
        if not (self.H.ndim == 2 and self.H.shape[1:] == self.concept.shape == self.probabilities.shape):
            raise ValueError("H needs a column, and concept and probabilities an entry, for each point.")

    @property
    def points(self) -> np.ndarray:
        """Every point, as the single column of point indices that `FiniteClass` reads."""
        return np.arange(len(self.concept))[:, None]

    def sample(self, m: int, random_state: Seed = None) -> tuple[np.ndarray, np.ndarray]:
        """Draw rows independently.

        Parameters
        ----------
        m : int
            The number of rows.
        random_state : int, Generator or None
            The seed.

        Returns
        -------
        X : ndarray of shape (m, 1)
            The points.
        y : ndarray of shape (m,)
            Their labels.
        """
        validate_parameter("m", m, minimum=1)
        point_indices = np.random.default_rng(random_state).choice(len(self.concept), m, p=self.probabilities)
        return point_indices[:, None], self.concept[point_indices]

    def error(self, classifier: Any) -> float:
        """The exact error of a classifier.

        Parameters
        ----------
        classifier : object or array-like of shape (n_points,)
            An object with `predict`, or a label for each point.

        Returns
        -------
        float
        """
        with warnings.catch_warnings(action="ignore", category=DriftWarning):  # The domain is no random sample.
            labels = np.asarray(classifier.predict(self.points) if hasattr(classifier, "predict") else classifier)
        if labels.shape != self.concept.shape:
            raise ValueError(f"Expected a label for each of {len(self.concept)} points; got shape {labels.shape}.")
        return float(self.probabilities[labels != self.concept].sum())

    def lookup_table(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the predictions of the classifier that memorises its sample.

        Parameters
        ----------
        X : ndarray of shape (m, 1)
            The points.
        y : ndarray of shape (m,)
            Their labels.

        Returns
        -------
        ndarray of shape (n_points,)
            The sample's label where it has one, and otherwise +1.
        """
        labels = np.ones_like(self.concept)
        labels[np.ravel(X)] = y
        return labels


def check_matrix_size(n_hypotheses: int, u: int) -> None:
    """Raise ValueError if the hypothesis matrix would exceed `MAX_CELLS`."""
    if n_hypotheses * u > MAX_CELLS:
        raise ValueError(f"{n_hypotheses:,} hypotheses on {u:,} points exceed the limit of {MAX_CELLS:,} cells.")


def draw_random_signs(n_vectors: int, u: int, rng: np.random.Generator) -> np.ndarray:
    """Draw a matrix of shape (n_vectors, u) of independent, uniform ±1 values."""
    check_matrix_size(n_vectors, u)
    signs = rng.integers(2, size=(n_vectors, u), dtype=np.int8)
    signs *= 2
    signs -= 1
    return signs
