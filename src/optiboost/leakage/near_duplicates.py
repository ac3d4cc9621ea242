"""Detection of tight clusters of rows, from the distances between a few query rows and all rows.

Among independent draws, a row has at least as many neighbours at distances between r and 2r as within r, whatever
the density and its dimension. Noisy copies and sites reverse that: they have a gap between r and 2r. Noisier ones
have no gap, but their labels agree up to some distance and stop agreeing abruptly beyond it.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from optiboost.data.sample_groups import find_connected_groups, find_first_rows
from optiboost.data.table import Table
from optiboost.leakage.chunked_table import ChunkedTable
from optiboost.leakage.columns import get_column_keys, select_dense_columns
from optiboost.leakage.duplicates import MIN_DUPLICATE_FRACTION
from optiboost.leakage.row_hashes import mix_bits
from optiboost.runtime.blas import serial_blas
from optiboost.runtime.chunks import make_chunk_slices

_N_DIMENSIONS = 24
_N_DIRECTIONS = 2048  # Columns and categories beyond this number share directions.
_MAX_VALUE = 1e300  # Sums over the sample then cannot overflow.
_N_QUERIES = 300
_N_SCALE_ROWS = 500
# A bin is the exponent and the first mantissa bit of a squared distance, so four bins double the distance.
_BINS_PER_DOUBLING = 4
_N_BINS = 64
_MIN_GAP_RATIO = 2.0
_MAX_P_VALUE = 1e-4
_MAX_LARGE_CLUSTER_RADIUS = 0.15  # relative to the median distance; wider clusters are the modes of a population
_LARGE_CLUSTER_FRACTION = 0.02
_MIN_LABELLED_QUERIES = 20
_MIN_DISAGREEMENT_RATIO = 6.0  # Under a smooth decision boundary, it is about the ratio of the distances.
_MIN_RELATIVE_DISAGREEMENT = 0.5  # relative to that of two random rows
_Z_THRESHOLD = 4.5
# Ratios of a column's mean difference within clusters to that between them:
_MAX_NOISE_RATIO = 0.4
_NEGLIGIBLE_NOISE_RATIO = 0.05
_MIN_NOISY_COLUMNS = 3
_MAX_ATTEMPTS = 3
_N_NEIGHBOURS = 4
_APPROXIMATION_FACTOR = 2.0


class Clustering(NamedTuple):
    cluster_ids: np.ndarray
    n_candidates: int  # the number of radii among which the labels chose


@dataclass(frozen=True)
class _Embedding:
    """A random projection of the rows, in which a typical difference in any column has about the same length."""

    centres: np.ndarray
    factors: np.ndarray  # for each column; 0 for one that is ignored or is not numeric
    key_columns: list[int]  # categories and texts, whose values are either equal or different
    directions: np.ndarray

    @classmethod
    def fit(cls, sample: Table, column_mask: np.ndarray) -> _Embedding:
        n_columns = len(column_mask)
        columns, values = select_dense_columns(sample)
        sorted_values = np.sort(values.astype(float), axis=0)
        median_indices = np.count_nonzero(~np.isnan(sorted_values), axis=0) // 2
        centres = np.zeros(n_columns)
        centres[columns] = np.nan_to_num(sorted_values[median_indices, np.arange(len(columns))]).clip(
            -_MAX_VALUE, _MAX_VALUE
        )
        # The mean of the non-zero deviations gives a rare indicator the same scale as a frequent one.
        sums, counts = np.zeros(n_columns), np.zeros(n_columns)
        if sample.is_sparse:
            sums += np.bincount(sample.values.indices, np.abs(np.nan_to_num(sample.values.data)), n_columns)
            counts += np.bincount(sample.values.indices, sample.values.data != 0, n_columns)
        deviations = np.nan_to_num(np.abs(sorted_values.clip(-_MAX_VALUE, _MAX_VALUE) - centres[columns]))
        sums[columns], counts[columns] = deviations.sum(axis=0), np.count_nonzero(deviations, axis=0)
        factors = np.divide(counts, sums, out=np.zeros(n_columns), where=sums > 1e-300)
        is_key = sample.categorical_mask.copy()
        is_key[list(sample.texts)] = True
        directions = np.random.RandomState(0).normal(size=(_N_DIRECTIONS, _N_DIMENSIONS)) / math.sqrt(_N_DIMENSIONS)
        directions[:_N_DIMENSIONS] = np.linalg.qr(directions[:_N_DIMENSIONS])[0]  # no distortion for narrow tables
        return cls(
            centres, factors * (column_mask & ~is_key), np.flatnonzero(is_key & column_mask).tolist(), directions
        )

    def transform(self, table: Table) -> np.ndarray:
        points = np.empty((len(table), _N_DIMENSIONS))
        columns = np.flatnonzero(self.factors)
        projection = self.directions[columns % _N_DIRECTIONS]
        offsets = self.centres[columns] * self.factors[columns]
        with serial_blas, np.errstate(over="ignore", invalid="ignore"):
            if table.is_sparse:
                matrix = table.values[:, columns].astype(float)
                matrix.data *= self.factors[columns][matrix.indices]
                matrix.data = np.where(np.isnan(matrix.data), offsets[matrix.indices] + 1, matrix.data)
                points[:] = matrix @ projection - offsets @ projection
            else:
                for rows in make_chunk_slices(len(table), len(columns)):
                    scaled = table.to_dense(rows, columns) * self.factors[columns] - offsets
                    points[rows] = np.where(np.isnan(scaled), 1.0, scaled) @ projection
        for column in self.key_columns:
            keys = np.nan_to_num(get_column_keys(table, column), nan=-1).astype(np.int64)
            points += self.directions[mix_bits(keys + (column << 40)) % _N_DIRECTIONS]
        return np.nan_to_num(points).clip(-1e6, 1e6)


def _compute_squared_distances(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    distances = (-2 * queries) @ points.T
    distances += np.square(points).sum(axis=1)
    distances += np.square(queries).sum(axis=1)[:, None]
    return distances


def _to_bins(squared_distances: np.ndarray) -> np.ndarray:
    return squared_distances.view(np.int64) >> 51


def _count_neighbours(
    table: Table,
    is_included: np.ndarray,
    labels: np.ndarray,
    embedding: _Embedding,
    queries: np.ndarray,
    query_labels: np.ndarray,
    first_bin: int,
) -> np.ndarray:
    """Return histograms of distances (queries × bins × 3): to unlabelled rows, rows of the same class, and others."""
    counts = np.zeros(len(queries) * _N_BINS * 3, np.int64)
    offsets = _N_BINS * np.arange(len(queries))[:, None] - first_bin
    for block in make_chunk_slices(len(table), 1, 1 << 16):
        points = embedding.transform(table.select_rows(block))[is_included[block]]
        point_labels = labels[block][is_included[block]]
        with serial_blas:
            for rows in make_chunk_slices(len(points), len(queries)):
                bins = _to_bins(_compute_squared_distances(queries, points[rows]))
                bins.clip(first_bin, first_bin + _N_BINS - 1, out=bins)
                bins += offsets
                bins *= 3
                is_labelled = (point_labels[rows] >= 0).view(np.int8)
                bins += is_labelled + (point_labels[rows] != query_labels[:, None]) * is_labelled
                counts += np.bincount(bins.ravel(), minlength=len(counts))
    return counts.reshape(len(queries), _N_BINS, 3)


def _find_gap_bin(counts: np.ndarray, n_rows: int) -> int | None:
    """Return the bin in the middle of the gap that the most queries have, or None if no gap is significant."""
    from scipy.special import bdtrc

    cumulative_counts = counts.cumsum(axis=1) - 1  # without the query itself
    n_inner = cumulative_counts[:, : -_BINS_PER_DOUBLING - 1]
    has_outer = cumulative_counts[:, _BINS_PER_DOUBLING:-1] > n_inner
    relative_radii = 2.0 ** ((np.arange(n_inner.shape[1]) + 1 - _N_BINS) / _BINS_PER_DOUBLING)
    is_mode = (n_inner > max(20, _LARGE_CLUSTER_FRACTION * n_rows)) & (relative_radii > _MAX_LARGE_CLUSTER_RADIUS)
    n_gaps = np.count_nonzero((n_inner > 0) & ~has_outer & ~is_mode, axis=0)
    n_others = np.count_nonzero(has_outer, axis=0)
    is_significant = (n_gaps >= np.maximum(2 * MIN_DUPLICATE_FRACTION * len(counts), _MIN_GAP_RATIO * n_others)) & (
        bdtrc(n_gaps - 1, n_gaps + n_others, 0.5) < _MAX_P_VALUE
    )
    if not is_significant.any():
        return None
    scores = np.where(is_significant, n_gaps - n_others, 0)
    best_bins = np.flatnonzero(scores == scores.max())
    return int(best_bins[len(best_bins) // 2]) + _BINS_PER_DOUBLING // 2


def _find_label_change_bins(counts: np.ndarray) -> list[int]:
    """Return the bins up to which labels nearly always agree, and just beyond which they often differ.

    `counts` is queries × bins × 2: the neighbours of the query's class and of other classes.
    """
    cumulative_counts = counts.cumsum(axis=1)
    cumulative_counts[:, :, 0] -= 1  # the query itself
    shell_width = _BINS_PER_DOUBLING // 2
    inner_counts = cumulative_counts[:, : -shell_width - 1]

    def measure_disagreement(neighbour_counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        totals = neighbour_counts.sum(axis=2)
        n_queries = np.count_nonzero(totals, axis=0).clip(1)
        return (neighbour_counts[:, :, 1] / totals.clip(1)).sum(axis=0) / n_queries, n_queries

    inner, n_inner = measure_disagreement(inner_counts)
    outer, n_outer = measure_disagreement(cumulative_counts[:, shell_width:-1] - inner_counts)
    overall = measure_disagreement(cumulative_counts[:, -1:])[0]
    standard_error = np.sqrt(outer * (1 - outer) / n_outer + (inner + 1 / n_inner) / n_inner)
    is_significant = (
        (np.minimum(n_inner, n_outer) >= _MIN_LABELLED_QUERIES)
        & (outer >= np.maximum(_MIN_DISAGREEMENT_RATIO * inner, _MIN_RELATIVE_DISAGREEMENT * overall))
        & (outer - inner > _Z_THRESHOLD * standard_error)
    )
    return np.flatnonzero(is_significant).tolist()


def _cluster_points(points: np.ndarray, radius: float) -> np.ndarray:
    """Join each point with a few neighbours within `radius`, and repeat on one point per cluster until none merge."""
    from scipy.spatial import KDTree

    cluster_ids = np.arange(len(points))
    while True:
        tree = KDTree(points, balanced_tree=False)
        neighbours = tree.query(points, _N_NEIGHBOURS, _APPROXIMATION_FACTOR, distance_upper_bound=radius)[1]
        is_found = neighbours < len(points)
        merged_ids = find_connected_groups(len(points), np.nonzero(is_found)[0], neighbours[is_found])
        if merged_ids.max() + 1 == len(points):
            return cluster_ids
        cluster_ids = merged_ids[cluster_ids]
        points = points[np.unique(merged_ids, return_index=True)[1]]


def _are_noisy_copies(
    table: ChunkedTable, rows: np.ndarray, cluster_ids: np.ndarray, column_mask: np.ndarray, has_gap: bool
) -> bool:
    """Whether the rows of a cluster differ slightly in many columns.

    Independent rows also cluster, in the cells of their categories or on one date with its calendar features. But
    they are then equal in those columns, and differ in the others as much as any two rows do.
    """
    first_indices = find_first_rows(cluster_ids)
    indices = np.flatnonzero(first_indices != np.arange(len(rows)))[:_N_SCALE_ROWS]
    sample, partners = table.select_rows(rows[indices]), table.select_rows(rows[first_indices[indices]])

    def measure_differences(others: Table) -> np.ndarray:
        differences = abs(sample.values / 2 - others.values / 2)
        if sample.is_sparse:
            return np.bincount(differences.indices, np.nan_to_num(differences.data) / len(sample), len(column_mask))
        differences = np.nan_to_num(differences)
        return np.where(sample.categorical_mask, differences > 0, differences / len(sample)).sum(axis=0)

    within = measure_differences(partners)
    between = measure_differences(partners.select_rows(np.roll(np.arange(len(partners)), 1)))
    is_varying = column_mask & (between > 0)
    within, between = within[is_varying], between[is_varying]
    if (within <= _NEGLIGIBLE_NOISE_RATIO * between).all():
        return True
    n_free = int(np.count_nonzero(within > _MAX_NOISE_RATIO * between))
    n_noisy = int(np.count_nonzero(within)) - n_free
    # Without a gap, a label that depends on the categories would be enough to make their cells look like copies.
    min_noisy = 2 * n_free if has_gap else 3 * (len(within) - n_noisy)
    return n_noisy >= max(min_noisy, min(_MIN_NOISY_COLUMNS, len(within)))


def find_near_duplicates(
    table: ChunkedTable, rows: np.ndarray, labels: np.ndarray, column_mask: np.ndarray, min_clusters: int
) -> Clustering | None:
    """Cluster `rows`, which are distinct and in random order, if at least `min_clusters` tight clusters are evident."""
    rows_by_priority = rows[np.argsort(labels[rows] < 0, kind="stable")]  # Labelled queries serve both tests.
    sample = table.select_rows(rows_by_priority[:_N_SCALE_ROWS])
    embedding = _Embedding.fit(sample, column_mask)
    if not embedding.factors.any():
        return None
    queries = embedding.transform(sample)[:_N_QUERIES]
    with serial_blas:
        median = np.median(_compute_squared_distances(queries[:50], queries), keepdims=True)
    if not median.item() > 1e-6:
        return None
    first_bin = _to_bins(median).item() + 1 - _N_BINS
    # The first bin must hold each query's distance to itself, which is a rounding error rather than 0.
    is_central = np.square(queries).sum(axis=1) < 1e3 * median.item()
    queries, query_labels = queries[is_central], labels[rows_by_priority[:_N_QUERIES]][is_central]
    is_included = np.zeros(len(table), bool)
    is_included[rows] = True
    count = partial(
        _count_neighbours, embedding=embedding, queries=queries, query_labels=query_labels, first_bin=first_bin
    )
    functions = [
        partial(count, is_included=is_included[chunk_rows], labels=labels[chunk_rows])
        for chunk_rows in table.get_chunk_rows()
    ]
    counts = np.sum(table.apply_to_chunks(functions), axis=0)
    gap_bin = _find_gap_bin(counts.sum(axis=2), len(rows))
    last_bins = _find_label_change_bins(counts[query_labels >= 0, :, 1:]) if gap_bin is None else [gap_bin]
    if not last_bins:
        return None
    points = table.map_rows(embedding.transform)[rows]
    for last_bin in last_bins[::-1][:_MAX_ATTEMPTS]:
        radius = math.sqrt(np.array((first_bin + last_bin + 1) << 51).view(float).item())
        cluster_ids = _cluster_points(points, radius)
        sizes = np.bincount(cluster_ids)
        # Without a gap, too large a radius chains the clusters together.
        is_chained = sizes.max() > max(_LARGE_CLUSTER_FRACTION * len(rows), 3 * np.median(sizes.repeat(sizes)))
        if gap_bin is None and (is_chained or sizes.max() > 2 * len(rows) / min_clusters):
            continue
        if np.count_nonzero(sizes > 1) >= min_clusters and _are_noisy_copies(
            table, rows, cluster_ids, column_mask, gap_bin is not None
        ):
            return Clustering(cluster_ids, _N_BINS if gap_bin is None else 1)
    return None
