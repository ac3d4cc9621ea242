"""The summary of a model's training rows that new rows are compared with. It holds counts, and no row's value."""

import math
import re
import zlib
from dataclasses import dataclass, replace

import numpy as np

from optiboost.data.table import Table
from optiboost.leakage.histograms import Histograms
from optiboost.leakage.row_hashes import mix_bits

MAX_SAMPLE_ROWS = 4096
N_WORD_BUCKETS = 256
_MAX_COLUMNS = 1024
_MIN_TAIL_ROWS = 10
_MIN_TAIL_GROUPS = 3
# Only the start of a text is read, which bounds the time, and keeps a long text from filling every bucket.
_MAX_CHARACTERS = 160
_WORD_PATTERN = re.compile("[\u2600-\U0010ffff]|[^\\W\u2600-\U0010ffff]+")  # A logogram counts as a word.


def sample_row_indices(n_rows: int, max_rows: int) -> np.ndarray:
    """Return one pseudo-random row from each of `max_rows` equal ranges, or every row if there are no more."""
    if n_rows <= max_rows:
        return np.arange(n_rows)
    boundaries = np.arange(max_rows + 1) * n_rows // max_rows
    return boundaries[:-1] + (mix_bits(boundaries[:-1]) >> 1).astype(np.int64) % np.diff(boundaries)


def select_columns(sample: Table, candidates: np.ndarray, max_columns: int) -> np.ndarray:
    """Select the text columns, then the fullest columns of a sparse table or evenly spaced ones of a dense table."""
    if len(candidates) <= max_columns:
        return candidates
    if sample.is_sparse:
        priorities = np.bincount(sample.values.indices, minlength=sample.values.shape[1])[candidates]
    else:
        priorities = 2 * np.isin(candidates, list(sample.texts))
        priorities[np.arange(max_columns) * len(candidates) // max_columns] += 1
    return np.sort(candidates[np.argsort(-priorities, kind="stable")[:max_columns]])


def extract_values(table: Table, columns: np.ndarray) -> np.ndarray:
    """Return the values of `columns` (columns × rows). A text's value is its length."""
    values = table.to_dense(columns=columns).T.copy()
    for index in np.flatnonzero(np.isin(columns, list(table.texts))) if table.texts else ():
        values[index] = [len(text) or np.nan for text in table.texts[columns[index]].tolist()]
    return values


def count_words(table: Table) -> np.ndarray:
    """Count the texts that have a word in each hash bucket (text columns × buckets)."""
    counts = np.zeros((len(table.texts), N_WORD_BUCKETS), np.int64)
    for index, column in enumerate(sorted(table.texts)):
        buckets: list[int] = []
        for text in table.texts[column].tolist():
            words = " ".join(_WORD_PATTERN.findall(text[:_MAX_CHARACTERS].lower())).encode(errors="surrogatepass")
            buckets += {word_hash % N_WORD_BUCKETS for word_hash in map(zlib.crc32, words.split())}
        counts[index] = np.bincount(np.array(buckets, np.intp), minlength=N_WORD_BUCKETS)
    return counts


def stack_predictions(predicted_classes: np.ndarray, mean_scores: np.ndarray) -> np.ndarray:
    """Return each row's predicted class and largest score (2 × rows), given `mean_scores` (classes × rows)."""
    # Scores have ties, which single precision must not separate. The offset keeps simple fractions off the steps.
    return np.array([predicted_classes, np.floor(1000 * mean_scores.max(axis=0).astype(float) + 0.382) / 1000])


def _compute_min_tail_rows(group_size: float) -> int:
    return max(_MIN_TAIL_ROWS, math.ceil(_MIN_TAIL_GROUPS * group_size))


def _compute_single_group_rate(codes: np.ndarray, group_ids: np.ndarray) -> float:
    """Return the fraction of rows whose category occurs in only one group."""
    is_present = ~np.isnan(codes)
    present_codes = codes[is_present].astype(np.intp)
    n_groups_by_code = np.bincount(np.unique([present_codes, group_ids[is_present]], axis=1)[0])
    return float(np.count_nonzero(n_groups_by_code[present_codes] == 1) / len(codes))


@dataclass(frozen=True)
class DistributionSummary:
    """Histograms of a sample of the training rows, and of the out-of-bag predictions."""

    columns: np.ndarray  # the encoded columns that `values` describes, ascending
    values: Histograms
    word_counts: np.ndarray  # the result of `count_words`
    n_rows: int  # in the whole table
    group_size: float  # the mean size of a random row's group; 1 for independent rows
    single_group_rates: np.ndarray  # by column; estimates how often a new group has an unknown category
    predictions: Histograms | None = None  # of the result of `stack_predictions`

    @classmethod
    def from_sample(
        cls, sample: Table, columns: np.ndarray, n_rows: int, group_ids: np.ndarray | None = None
    ) -> DistributionSummary:
        """Summarise `columns` of `sample`, the row-major rows at `sample_row_indices`. `group_ids` covers all rows."""
        group_size = 1.0 if group_ids is None else float(np.square(np.bincount(group_ids)).sum() / n_rows)
        columns = select_columns(sample, columns, _MAX_COLUMNS)
        values, categorical_mask = extract_values(sample, columns), sample.categorical_mask[columns]
        single_group_rates = np.zeros(len(columns))
        if group_ids is not None:
            sample_group_ids = group_ids[sample_row_indices(n_rows, len(sample))]
            single_group_rates[categorical_mask] = [
                _compute_single_group_rate(codes, sample_group_ids) for codes in values[categorical_mask]
            ]
        min_tail_rows = _compute_min_tail_rows(group_size * len(sample) / n_rows)
        histograms = Histograms.from_values(values, categorical_mask, min_tail_rows)
        return cls(columns, histograms, count_words(sample), n_rows, group_size, single_group_rates)

    def with_predictions(self, predictions: np.ndarray) -> DistributionSummary:
        """Return a copy that also describes out-of-bag `predictions`, from `stack_predictions`."""
        return replace(self, predictions=Histograms.from_values(predictions, np.array([True, False]), _MIN_TAIL_ROWS))
