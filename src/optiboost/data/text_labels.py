"""String labels read from a file. They remain strings, so `007` and `7` differ."""

from collections.abc import Sequence

import numpy as np

from optiboost.data.categories import UNKNOWN, describe_merged_variants, is_na_ambiguous, match_labels, merge_variants
from optiboost.data.columns import Column, to_object_array
from optiboost.data.errors import Diagnostic, TableError, format_value, format_values
from optiboost.data.normalization import compute_membership_mask
from optiboost.data.numbers import parse_numbers
from optiboost.data.schema import ParseOptions
from optiboost.runtime.limits import MAX_NUMERIC_CLASSES


def _as_numbers(labels: Sequence[str]) -> np.ndarray | None:
    """Return the numeric values of `labels`, or None unless all are numbers. `1,000` parses as 1000."""
    numbers = parse_numbers(labels)
    candidate_values = numbers.by_separator.values() if len(set(numbers.units.tolist()) - {""}) <= 1 else ()
    return next((values for values in candidate_values if not np.isnan(values).any()), None)


def sort_labels(labels: Sequence[str]) -> list[str]:
    """Sort `labels` numerically if all are numbers, otherwise alphabetically."""
    labels = sorted(sorted(labels), key=str.casefold)
    values = _as_numbers(labels)
    return labels if values is None else [labels[index] for index in np.argsort(values, kind="stable")]


def reject_continuous_labels(name: str, labels: Sequence[str]) -> None:
    """Reject `labels` that look like a regression target, which the estimator cannot detect in strings."""
    values = _as_numbers(labels)
    if values is None:
        return
    non_integer_indices = np.flatnonzero(values != np.floor(values))
    if len(non_integer_indices) or len(labels) > MAX_NUMERIC_CLASSES:
        description = (
            f"fractions such as {format_value(labels[non_integer_indices[0]])}"
            if len(non_integer_indices)
            else f"{len(labels):,} numbers"
        )
        raise TableError(
            f"column {format_value(name)} has {description}, "
            f"so this is probably a regression problem, and optiboost only "
            "classifies; group the values into ranges or, if they are classes, "
            f"pass --type {format_value(name + '=category')}"
        )


def reject_ambiguous_na(name: str, column: Column, parse_options: ParseOptions) -> None:
    if is_na_ambiguous(column.texts, parse_options):
        code = min(set(column.texts) - {"", "NA"})
        raise TableError(
            f"column {format_value(name)}: 'NA' may be a value like {format_value(code)} or a missing one; "
            "pass --not-missing NA or --missing NA"
        )


def _get_missing_markers(labels: Sequence[str], parse_options: ParseOptions) -> frozenset[str]:
    """Return the missing-label markers. Only numeric labels use the larger set, since dropping a class is costly."""
    classes = sorted(set(labels) - parse_options.numeric_missing_markers)
    are_numbers = len(classes) > 1 and parse_numbers(classes).parsable_mask.all()
    return parse_options.numeric_missing_markers if are_numbers else parse_options.missing_markers


def read_labels(name: str, column: Column, parse_options: ParseOptions, diagnostics: list[Diagnostic]) -> np.ndarray:
    """Return the most frequent variant of each of `column.values`, or None for a missing label."""
    reject_ambiguous_na(name, column, parse_options)
    missing_mask = compute_membership_mask(column.texts, _get_missing_markers(column.texts, parse_options))
    if found_markers := sorted(set(to_object_array(column.texts)[missing_mask]) - {""}):
        hint = "--not-missing makes it a class"
        diagnostics.append(
            Diagnostic(name, f"the label {format_values(found_markers)} counts as missing", cli_hint=hint)
        )
    merged = merge_variants(column, ~missing_mask, parse_options.keep_case)
    diagnostics += describe_merged_variants(name, column, merged)
    return merged


def normalize_labels(column: Column, labels: Sequence[str], parse_options: ParseOptions) -> np.ndarray:
    """Return each row's matching entry of `labels`, its original text if there is none, or None if it is missing."""
    codes = match_labels(column, labels, parse_options)
    raw_labels = np.where(
        compute_membership_mask(column.texts, _get_missing_markers(labels, parse_options)),
        np.array(None),
        to_object_array(column.texts),
    )
    return column.expand_to_rows(np.where(codes == UNKNOWN, raw_labels, to_object_array([*labels, None])[codes]))
