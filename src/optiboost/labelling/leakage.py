"""Detection of holdout rows that leak into training through a related row."""

from collections.abc import Iterator

import numpy as np

from optiboost.data.labels import encode_labels
from optiboost.data.sample_groups import find_first_rows
from optiboost.labelling.pool import Pool
from optiboost.leakage.detection import detect_leakage
from optiboost.leakage.findings import format_causes


def iter_independent_row_masks(
    pool: Pool, rows: np.ndarray, labels: np.ndarray, is_labelled: np.ndarray
) -> Iterator[tuple[np.ndarray, str]]:
    """Yield, for each plausible reading of the rows, a mask of the rows unrelated to any previous row, and the reason.

    `labels` and `is_labelled` are aligned with `rows`.
    """
    encoder, table = pool.encode_rows(rows)
    class_indices = np.full(len(rows), -1)
    classes, class_indices[is_labelled] = encode_labels(labels[is_labelled], int(is_labelled.sum()))
    report = detect_leakage(table, class_indices)
    is_first = np.ones(len(rows), bool)
    if report.group_ids is not None:
        is_first = find_first_rows(report.group_ids) == np.arange(len(rows))
        yield is_first, format_causes(report.findings, encoder, classes)
    if report.units.common_mask is not None:
        yield is_first & ~report.units.common_mask, "a few rows are repeated very often"
