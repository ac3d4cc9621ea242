"""Query strategies. The default is uncertainty sampling with diversity. None receives a holdout row."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import euclidean_distances
from threadpoolctl import threadpool_limits

from optiboost.labelling.models import compute_class_scores
from optiboost.labelling.pool import Pool, suppress_column_warnings
from optiboost.labelling.row_similarity import embed_rows, find_first_occurrences
from optiboost.runtime.blas import serial_blas
from optiboost.runtime.chunks import make_chunk_slices

# (query model or None, candidate rows, batch size, generator) -> indices into the candidate rows
type QueryStrategy = Callable[[Any, Any, int, np.random.Generator], ArrayLike]

_MAX_SCORED_ROWS = 50_000  # A batch is then about the most uncertain 0.1%. Scoring more rows would change little.
_CHUNK_CELLS = 2**22
_MAX_CHUNK_COLUMNS = 1_000  # Wider tables are mostly sparse.
_DISTANCE_SAMPLE_SIZE = 2_000
_SHORTLIST_FACTOR = 5
_EXPLORATION_FRACTION = 0.1  # A model can be confidently wrong in a region that has no labels.
_MAX_CLUSTERS = 1_000  # For larger batches k-means is slow, and the rows are diverse without it.


def select_query_batch(
    pool: Pool,
    query_model: Any,
    labelled: np.ndarray,
    candidates: np.ndarray,
    batch_size: int,
    rng: np.random.Generator,
    strategy: QueryStrategy | None = None,
) -> np.ndarray:
    """Select `batch_size` of `candidates`, by applying `strategy` or the default to a random sample of them."""
    if not batch_size:
        return candidates[:0]
    shuffled = rng.permutation(candidates)[: max(_MAX_SCORED_ROWS, batch_size)]
    if strategy is None:
        return _select_diverse_uncertain_rows(pool, query_model, labelled, shuffled, batch_size, rng)
    with suppress_column_warnings():
        indices = np.asarray(strategy(query_model, pool.select_rows(shuffled), batch_size, rng))
    is_index_vector = indices.shape == (batch_size,) and indices.dtype.kind in "iu"
    if not is_index_vector or len(np.intersect1d(indices, np.arange(len(shuffled)))) < batch_size:
        raise ValueError(
            f"query_strategy must return {batch_size:,} distinct indices from 0 to {len(shuffled) - 1:,}. "
            f"Got {np.array2string(indices, threshold=10)} instead."
        )
    return shuffled[indices]


def _select_diverse_uncertain_rows(
    pool: Pool, query_model: Any, labelled: np.ndarray, shuffled: np.ndarray, batch_size: int, rng: np.random.Generator
) -> np.ndarray:
    """Select diverse uncertain rows, plus a few far from all labelled rows. Without labels, select representatives."""
    uncertain_rows = shuffled[:0]
    if query_model is not None:
        uncertain_rows = shuffled[np.argsort(_compute_score_margins(pool, query_model, shuffled), kind="stable")]
    sample_size = max(_DISTANCE_SAMPLE_SIZE, _SHORTLIST_FACTOR * batch_size)
    uncertain_rows = uncertain_rows[:sample_size]
    rows = np.concatenate([uncertain_rows, shuffled[~np.isin(shuffled, uncertain_rows)][:sample_size]])
    _, table = pool.encode_rows(np.concatenate([labelled, rows]))
    is_duplicate = (find_first_occurrences(table) != np.arange(len(table)))[len(labelled) :]
    unique_indices = np.flatnonzero(~is_duplicate)
    if len(unique_indices) <= batch_size or batch_size > _MAX_CLUSTERS:
        return rows[np.argsort(is_duplicate, kind="stable")[:batch_size]]
    points = embed_rows(table, rng)
    labelled_points = points[: len(labelled)]
    points = points[len(labelled) :][unique_indices]
    if query_model is not None:
        shortlist = points[: _SHORTLIST_FACTOR * batch_size]
        n_uncertain = batch_size - int(_EXPLORATION_FRACTION * batch_size)
        selected = select_representatives(shortlist, 1 / (batch_size + np.arange(len(shortlist))), n_uncertain, rng)
    elif len(labelled):  # All labels have one class, so search far from the labelled rows.
        selected = []
    else:
        return rows[unique_indices[select_representatives(points, np.ones(len(points)), batch_size, rng)]]
    return rows[unique_indices[extend_farthest_first(selected, points, labelled_points, batch_size)]]


def _compute_score_margins(pool: Pool, query_model: Any, rows: np.ndarray) -> np.ndarray:
    """Return the difference between each row's two highest class scores."""
    margins = np.empty(len(rows))
    for chunk in make_chunk_slices(
        len(rows), min(pool.n_columns, _MAX_CHUNK_COLUMNS) + len(query_model.classes_), _CHUNK_CELLS
    ):
        with suppress_column_warnings():
            scores = compute_class_scores(query_model, pool.select_rows(rows[chunk]))
        top_two = np.partition(scores, -2, axis=1)[:, -2:]
        margins[chunk] = top_two[:, 1] - top_two[:, 0]
    return margins


def select_representatives(
    points: np.ndarray, weights: np.ndarray, n_clusters: int, rng: np.random.Generator
) -> list[int]:
    """Return the index of the point nearest to each centre of a weighted k-means."""
    clustering = KMeans(n_clusters, n_init=1, max_iter=15, random_state=int(rng.integers(2**31)))
    clustering.set_output(transform="default")  # The global `transform_output` may specify a data frame.
    # k-means warns if distinct rows map to the same point.
    ignore_convergence_warning = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
    # Multithreading would change the rounding, and therefore the selection.
    with ignore_convergence_warning, serial_blas, threadpool_limits(1, "openmp"):
        distances = clustering.fit_transform(points, sample_weight=weights)
    selected: list[int] = []
    for centre_distances in distances.T:
        centre_distances[selected] = np.inf
        selected.append(int(centre_distances.argmin()))
    return selected


def extend_farthest_first(
    selected: list[int], points: np.ndarray, labelled_points: np.ndarray, batch_size: int
) -> list[int]:
    """Extend `selected` to `batch_size` points by farthest-first traversal from the labelled and selected points."""
    selected = selected.copy()
    with serial_blas:
        distances = euclidean_distances(
            points, np.vstack([points[selected], labelled_points[:_DISTANCE_SAMPLE_SIZE]])
        ).min(axis=1)
    while len(selected) < batch_size:
        distances[selected] = -np.inf
        selected.append(int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(points - points[selected[-1]], axis=1))
    return selected
