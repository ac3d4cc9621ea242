"""Conversion of entered labels to classes: normalization and typo detection."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from difflib import SequenceMatcher

import numpy as np

from optiboost.data.errors import TableError, format_count, format_value
from optiboost.data.normalization import compute_match_keys
from optiboost.labelling.store import LabelEntry
from optiboost.runtime.validation import ParameterError
from optiboost.tables import TrainingTable

SKIP_MARKER = "?"
_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)?")
_PADDED_INTEGER = re.compile(r"([-+]?\d+)[.,]0+")
# Ambiguous labels: either a class name or a marker for a skipped row.
_POSSIBLE_SKIP_MARKERS = {
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
    "-",
    "--",
    "skip",
    "skipped",
    "unsure",
    "not sure",
    "don't know",
}
_CORRUPT_LABEL = re.compile(r"[? ]{2,}|.*\ufffd.*|#+|#(?:name\?|ref!|value!|div/0!|num!|null!)")
# A label that exceeds both this count and this fraction of a similar label's count is a separate class.
_MAX_TYPO_COUNT = 3
_MAX_TYPO_FRACTION = 0.1
_MIN_SIMILARITY = 0.85


def resolve_labels(
    pool_table: TrainingTable, entries: Iterable[LabelEntry], confirmed_classes: Collection[str]
) -> np.ndarray:
    """Return each pool row's class or None. An entry overrides the pool's own label, and a probable typo raises."""
    skip_markers = {"", SKIP_MARKER, *pool_table.layout.missing}
    labelled_entries = [entry for entry in entries if entry.label not in skip_markers]
    pool_labels = pool_table.labels.tolist()
    canonical_names = build_canonical_names(
        [*filter(None, pool_labels), *(entry.label for entry in labelled_entries)], pool_table.layout.keep_case
    )
    labels = list(map(canonical_names.get, pool_labels))
    first_entry_by_row: dict[int, LabelEntry] = {}
    for entry in labelled_entries:
        first_entry = first_entry_by_row.setdefault(entry.row, entry)
        if canonical_names[first_entry.label] != canonical_names[entry.label]:
            raise TableError(
                f"keys {first_entry.key} and {entry.key} refer to one row but are labelled "
                f"{format_value(first_entry.label)} and {format_value(entry.label)}"
            )
        labels[entry.row] = canonical_names[entry.label]
    example_keys = {canonical_names[entry.label]: entry.key for entry in labelled_entries}
    validate_new_classes(Counter(filter(None, labels)), {*confirmed_classes, *filter(None, pool_labels)}, example_keys)
    return np.array(labels, object)


def read_confirmed_classes(labels: Collection[str]) -> list[str]:
    """Validate a project's `confirmed_classes` parameter."""
    if isinstance(labels, str) or not all(isinstance(label, str) for label in labels):
        raise ParameterError(
            f"The 'confirmed_classes' parameter must be a collection of strings. Got {labels!r} instead."
        )
    return sorted(labels)


def normalize_label(label: str, keep_case: bool = False) -> str:
    """Return a comparison key that ignores letter case, whitespace and a spreadsheet's number formatting.

    Unlike the matching of labels to a fitted model's classes, it keeps 01 distinct from 1, and yes from true.
    """
    key = compute_match_keys([_strip_zero_decimals(label)], keep_case)[0]
    return key.replace(",", ".") if _NUMBER.fullmatch(key) else key


def build_canonical_names(labels: Iterable[str], keep_case: bool) -> dict[str, str]:
    """Map each label to the most frequent variant with the same normalized form."""
    counts = Counter(labels)
    canonical_names: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        canonical_names.setdefault(normalize_label(label, keep_case), _strip_zero_decimals(label))
    return {label: canonical_names[normalize_label(label, keep_case)] for label in counts}


def validate_new_classes(counts: Counter[str], accepted: Collection[str], example_keys: dict[str, str]) -> None:
    """Raise `TableError` for classes that may be typos. `example_keys` maps each class to one of its row keys."""
    accepted_keys = {normalize_label(label) for label in accepted}
    diagnostics = []
    for label in sorted(counts):
        if normalize_label(label) in accepted_keys:
            continue
        if diagnostic := _diagnose_label(label, counts, accepted_keys):
            diagnostics.append(
                f"{format_value(label)} ({format_count(counts[label], 'row')}, "
                f"such as {example_keys[label]}): {diagnostic}"
            )
    if diagnostics:
        raise TableError(
            f"{' '.join(diagnostics[:10])} Correct the cells or, if it is a separate class, pass --class LABEL "
            "(confirmed_classes in Python). The sheet is unchanged."
        )


def _strip_zero_decimals(label: str) -> str:
    """Convert "1.0" and "1,00" to "1". Keep exactly three zeros, which may follow a thousands separator."""
    match = _PADDED_INTEGER.fullmatch(label)
    return match[1] if match and len(label) - len(match[1]) != len(".000") else label


def _diagnose_label(label: str, counts: Counter[str], accepted_keys: set[str]) -> str | None:
    key = normalize_label(label)
    if key in _POSSIBLE_SKIP_MARKERS:
        return "does it mean that the row was skipped? Then type ? in the cell, or pass --missing and the label."
    if _CORRUPT_LABEL.fullmatch(key):
        return "did the spreadsheet corrupt it? Saving as UTF-8 preserves all characters."
    for other_label, n_rows in counts.most_common():
        other_key = normalize_label(other_label)
        is_dominant = (n_rows, other_key in accepted_keys, label) > (counts[label], False, other_label)
        is_rare = counts[label] <= max(_MAX_TYPO_COUNT, _MAX_TYPO_FRACTION * n_rows)
        if other_key != key and is_dominant and is_rare and _is_probable_typo(key, other_key):
            return f"did you mean {format_value(other_label)}?"
    other_keys = [normalize_label(other_label) for other_label in counts if other_label != label]
    if len(other_keys) > 1 and all(map(_NUMBER.fullmatch, other_keys)) and not _NUMBER.fullmatch(key):
        return "is it a typo? Every other label is a number." if counts[label] <= _MAX_TYPO_COUNT else None
    return None


def _is_probable_typo(candidate: str, label: str) -> bool:
    if _NUMBER.fullmatch(candidate) and _NUMBER.fullmatch(label):
        return float(candidate) == float(label) or candidate in (2 * label, f"{label}.000")
    # Grades A and B, or "type 1" and "type 2", intentionally differ by one character.
    if max(len(candidate), len(label)) == 1 or _is_same_series(candidate, label):
        return False
    is_abbreviation = label.startswith(candidate) or (len(label) == 1 and candidate.startswith(label))
    is_negation = candidate.endswith(label) or label.endswith(candidate)
    is_similar = not is_negation and SequenceMatcher(None, candidate, label).ratio() >= _MIN_SIMILARITY
    return is_abbreviation or is_similar or _is_single_edit(candidate, label)


def _is_same_series(first: str, second: str) -> bool:
    enumerator_pattern = r"\d+|(?<=[ _-])[a-z]$"
    return re.sub(enumerator_pattern, "#", first) == re.sub(enumerator_pattern, "#", second)


def _is_single_edit(candidate: str, label: str) -> bool:
    """Whether the strings differ by one insertion, deletion, substitution or adjacent transposition."""
    start = next((i for i, pair in enumerate(zip(candidate, label, strict=False)) if pair[0] != pair[1]), None)
    if start is None:
        return abs(len(candidate) - len(label)) == 1
    candidate_suffix = candidate[start:]
    label_suffix = label[start:]
    transposed = candidate_suffix[1::-1] + candidate_suffix[2:]
    return label_suffix in (candidate_suffix[1:], transposed) or label_suffix[1:] in (
        candidate_suffix,
        candidate_suffix[1:],
    )
