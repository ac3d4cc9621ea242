"""Generation of SHAP background data that contains no training row."""

import numpy as np

_N_PAIRS = 16
_MIN_CLUSTER_ROWS = 10
_MAX_ROWS = 2048


def _bisect_cluster(points: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Split `rows` at the median of their projections on a direction of high variance."""
    centred = points[rows] - points[rows].mean(axis=0)
    projections = rng.standard_normal(len(rows), np.float32)
    for _ in range(3):  # Power iteration, towards the first principal component.
        projections = centred @ (projections @ centred)
        projections /= np.abs(projections).max() or 1
    sorted_rows = rows[np.argsort(projections, kind="stable")]
    return [sorted_rows[: len(rows) // 2], sorted_rows[len(rows) // 2 :]]


def _cluster_points(points: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Partition the rows into clusters of equal size by recursive bisection."""
    clusters = [np.arange(len(points))]
    while len(clusters) < _N_PAIRS and len(points) >= 2 * len(clusters) * _MIN_CLUSTER_ROWS:
        clusters = [half for rows in clusters for half in _bisect_cluster(points, rows, rng)]
    return clusters


def generate_synthetic_points(points: np.ndarray) -> np.ndarray:
    """Draw 32 points from a Gaussian mixture with the means, variances and approximate shape of `points`.

    Each is a random linear combination of all rows of one cluster. A smooth model's scores on them have approximately
    the same distribution as on the original rows.

    Parameters
    ----------
    points : ndarray of float32, rows × inputs
        In random order, since only the first `_MAX_ROWS` are used.

    Returns
    -------
    ndarray, 32 × inputs
    """
    rng = np.random.default_rng(0)
    points = points[:_MAX_ROWS]
    clusters = _cluster_points(points, rng)
    means = []
    combinations = []
    for rows in clusters * (_N_PAIRS // len(clusters)):
        cluster = points[rows]
        means.append(cluster.mean(axis=0))
        combinations.append(rng.standard_normal(len(rows), np.float32) @ (cluster - means[-1]))
    within_cluster_variance = np.maximum(points.var(axis=0) - np.var(means, axis=0), 0)
    offsets = np.array(combinations) * np.sqrt(
        within_cluster_variance / np.square(combinations).mean(axis=0).clip(1e-30)
    )
    return np.concatenate([means + offsets, means - offsets])
