"""Detection of rows that lie on the segment between two other rows of their class, as SMOTE generates them."""

from functools import partial
from typing import NamedTuple

import numpy as np

from optiboost.data.table import Table
from optiboost.leakage.chunked_table import ChunkedTable
from optiboost.leakage.columns import select_dense_columns
from optiboost.leakage.duplicates import MIN_GROUPS
from optiboost.runtime.blas import serial_blas
from optiboost.runtime.chunks import make_chunk_slices

_SAMPLE_SIZE = 500
_MIN_DISTINCT_VALUES = 25
_MAX_COLUMNS = 12
_MAX_SCREENED_CLASSES = 12
_N_QUERIES = 24
_N_NEAR = 8  # One end of the segment is among a row's `_N_NEAR` nearest rows, and the other among more of them.
_N_FAR = 128
_MAX_PAIR_TESTS = 1 << 22  # per pass and near row; within it, the search for the far end is widened
_TOLERANCES = (3e-2, 3e-3, 1e-4, 1e-6)  # on the angle in radians, for values rounded to integers, float32 or float64
_MIN_COLUMNS = (5, 4, 3, 2)  # for each tolerance; with fewer, rows are that close to a segment by chance
_MIN_INTEGER_COLUMNS = 4
_MIN_INTERPOLATED_FRACTION = 0.2
_MAX_CHANCE_RATE = 1e-4
_MAX_PASSES = 8


class Interpolation(NamedTuple):
    class_index: int  # the first of the classes with interpolated rows
    source_rows: np.ndarray  # for each row, the original row that it is nearest to; its own index for an original


def _select_columns(sample: Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the numeric columns of the highest resolution, with their centres and scales."""
    columns, values = select_dense_columns(sample)
    values = np.sort(values.astype(float), axis=0)
    n_distinct = np.count_nonzero(values[1:] > values[:-1], axis=0)
    is_usable = (n_distinct >= _MIN_DISTINCT_VALUES) & ~sample.categorical_mask[columns] & ~np.isnan(values[-1])
    is_fractional = is_usable & (values != np.rint(values)).any(axis=0)
    if np.count_nonzero(is_fractional) >= 3 or np.count_nonzero(is_usable) < _MIN_INTEGER_COLUMNS:
        is_usable = is_fractional
    selected = np.flatnonzero(is_usable)[np.argsort(-n_distinct[is_usable], kind="stable")[:_MAX_COLUMNS]]
    low, centres, high = values[np.array([1, 10, 19]) * len(values) // 20][:, selected] / 2
    return columns[selected], 2 * centres, np.where(high > low, high - low, 1.0)


def _get_points(table: Table, columns: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.nan_to_num((table.to_dense(columns=columns) - centres) / scales).clip(-1e6, 1e6)


def _find_segments(points: np.ndarray, queries: np.ndarray, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each query's least angle from a straight line between two of its `neighbours`, and those two."""
    offsets = points[neighbours] - points[queries, None]
    lengths = np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets))
    # Rows on a lattice are collinear by coincidence, but differ in few columns and divide segments in simple ratios.
    is_generic = np.count_nonzero(offsets, axis=2) >= min(3, points.shape[1])
    directions = offsets * (is_generic / lengths.clip(1e-100))[:, :, None]
    cosines = (directions[:, :_N_NEAR] @ directions.transpose(0, 2, 1)).reshape(len(queries), -1)
    best_pairs = cosines.argmin(axis=1)
    indices = np.arange(len(queries))[:, None]
    ends = np.column_stack(np.divmod(best_pairs, neighbours.shape[1]))
    angles = np.linalg.norm(directions[indices, ends].sum(axis=1), axis=1)
    end_lengths = lengths[indices, ends].clip(1e-100)
    sixtieths = 60 * end_lengths[:, 0] / end_lengths.sum(axis=1)
    is_valid = is_generic[indices, ends].all(axis=1) & (np.abs(sixtieths - np.rint(sixtieths)) > 1e-5)
    return np.where(is_valid, angles, np.inf), np.sort(ends, axis=1)


def _measure_query_angles(points: np.ndarray) -> np.ndarray:
    """Return the least angles of the first few `points`."""
    queries = np.arange(min(_N_QUERIES, len(points)))
    squared_norms = np.square(points).sum(axis=1)
    n_neighbours = min(_N_FAR, len(points) - 1)
    neighbours = np.empty((len(queries), n_neighbours), np.intp)
    for query in queries:
        distances = squared_norms - 2 * (points @ points[query])
        distances[query] = np.inf
        nearest = np.argpartition(distances, n_neighbours - 1)[:n_neighbours]
        neighbours[query] = nearest[np.argsort(distances[nearest])]
    return _find_segments(points, queries, neighbours)[0]


def _find_sources(points: np.ndarray, tolerance: float) -> np.ndarray:
    """Remove interpolated points in passes, since they hide each other's end points, and return each one's source."""
    from scipy.spatial import KDTree

    remaining = np.arange(len(points))
    ends = np.column_stack([remaining, remaining])
    for _ in range(_MAX_PASSES):
        if len(remaining) < MIN_GROUPS:
            break
        # The probability of a segment by chance grows with the number of pairs and with the tolerance.
        max_pairs = _MAX_CHANCE_RATE / max(1e-100, tolerance ** (points.shape[1] - 1))
        n_far = max(_N_FAR, int(min(_MAX_PAIR_TESTS / len(remaining), max_pairs / _N_NEAR)))
        tree = KDTree(points[remaining])
        is_interpolated = np.zeros(len(remaining), bool)
        for chunk in make_chunk_slices(len(remaining), n_far):
            queries = remaining[chunk]
            neighbours = remaining[tree.query(points[queries], min(n_far + 1, len(remaining)), eps=0.5)[1][:, 1:]]
            angles, end_indices = _find_segments(points, queries, neighbours)
            is_interpolated[chunk] = is_found = angles < tolerance
            ends[queries[is_found]] = np.take_along_axis(neighbours, end_indices, axis=1)[is_found]
        remaining = remaining[~is_interpolated]
        if np.count_nonzero(is_interpolated) <= len(remaining) // 100:
            break
    # Both ends may be interpolated too, on the same segment. Follow them until an original is reached.
    sources = np.full(len(points), -1)
    sources[remaining] = remaining
    while True:
        candidates = np.where(sources[ends[:, 0]] >= 0, sources[ends[:, 0]], sources[ends[:, 1]])
        is_resolved = (sources < 0) & (candidates >= 0)
        if not is_resolved.any():
            break
        sources[is_resolved] = candidates[is_resolved]
    if len(remaining) and (sources < 0).any():
        sources[sources < 0] = remaining[KDTree(points[remaining]).query(points[sources < 0])[1]]
    return sources


def find_interpolated_rows(table: ChunkedTable, rows: np.ndarray, labels: np.ndarray) -> Interpolation | None:
    """Find the interpolated rows among `rows`, which are distinct and in random order.

    A class without such rows is the control, so features that are collinear in every class are not reported.
    """
    rows = rows[labels[rows] >= 0]
    class_sizes = np.bincount(labels[rows])
    classes = np.flatnonzero(class_sizes >= 2 * MIN_GROUPS)
    if len(classes) < 2:
        return None
    columns, centres, scales = _select_columns(table.select_rows(rows[:_SAMPLE_SIZE]))
    if len(columns) < 2:
        return None
    points = table.map_rows(partial(_get_points, columns=columns, centres=centres, scales=scales))
    classes = classes[np.argsort(-class_sizes[classes], kind="stable")]
    rows_by_class = np.split(rows[np.argsort(labels[rows], kind="stable")], class_sizes.cumsum()[:-1])
    with serial_blas:
        angles = [_measure_query_angles(points[rows_by_class[index]]) for index in classes[:_MAX_SCREENED_CLASSES]]
        if min(map(np.min, angles)) >= _TOLERANCES[0]:
            return None
        angles += [_measure_query_angles(points[rows_by_class[index]]) for index in classes[_MAX_SCREENED_CLASSES:]]
        fractions = np.array([[np.mean(values < tolerance) for values in angles] for tolerance in _TOLERANCES])
        # A control must be about as large as the others, since chance alignments grow with the density.
        is_control = 2 * class_sizes[classes] >= class_sizes.max()
        fractions[(fractions[:, is_control].min(axis=1) > 0) | (np.array(_MIN_COLUMNS) > len(columns))] = 0
        if fractions.max() < _MIN_INTERPOLATED_FRACTION:
            return None
        # The loosest tolerance admits the most chance alignments, so it is used only for rounded values.
        best_fractions = fractions.max(axis=1)
        is_exact = best_fractions[2:].max() >= 0.8 * best_fractions.max()
        level = is_exact + int(np.argmax(best_fractions[int(is_exact) :]))
        source_rows = np.arange(len(table))
        oversampled_classes = []
        for class_index in np.sort(classes[fractions[level] >= _MIN_INTERPOLATED_FRACTION / 2]).tolist():
            class_rows = rows_by_class[class_index]
            sources = _find_sources(points[class_rows], _TOLERANCES[level])
            n_originals = len(np.unique(sources))
            if MIN_GROUPS <= n_originals <= (1 - _MIN_INTERPOLATED_FRACTION) * len(class_rows):
                source_rows[class_rows] = class_rows[sources]
                oversampled_classes.append(class_index)
    return Interpolation(oversampled_classes[0], source_rows) if oversampled_classes else None
