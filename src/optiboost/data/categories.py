"""Categories: merging textual variants of a value, and mapping new values to category codes."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from optiboost.data.columns import NUMBER_TYPES, Column, factorize_cells, to_object_array
from optiboost.data.datetimes import parse_dates, parse_durations
from optiboost.data.errors import ColumnError, Diagnostic, format_value, format_values
from optiboost.data.normalization import compute_match_keys, compute_membership_mask, is_full_match, normalize_strings
from optiboost.data.numbers import (
    BOOLEAN_ALIAS_PAIRS,
    BOOLEAN_ALIASES,
    EXACT_INTEGER_LIMIT,
    build_number_pattern,
    shorten_float32,
)
from optiboost.data.schema import ParseOptions
from optiboost.data.table import MIN_CATEGORY_COUNT

UNKNOWN = -1
_NUMBER_PATTERN = re.compile(build_number_pattern(".,"))
_ZERO_FRACTION_PATTERN = re.compile(r"([-+]?[0-9]+)[.,]0+")
_TEMPORAL_PREFIX_PATTERN = re.compile(r"\d{4}-\d\d-\d\d|\d\d?:\d\d|-?\d+ day|-?P[T\d]")


def is_na_ambiguous(texts: Collection[str], parse_options: ParseOptions) -> bool:
    """Return whether `NA` occurs among codes such as `US` and `DE` and `parse_options` does not disambiguate it."""
    if "NA" not in texts or "NA" not in parse_options.missing_markers or "NA" in parse_options.missing:
        return False
    other_texts = list(set(texts) - {"", "NA"})
    is_boolean = all(text.lower() in BOOLEAN_ALIASES for text in other_texts)
    return not is_boolean and is_full_match("[A-Z]{2,5}", other_texts) and "NULL" not in other_texts


def is_case_significant(column: Column, present_mask: np.ndarray) -> bool:
    """Return whether case variants such as `AA`, `Aa` and `aa` are each too frequent to be typos."""
    variant_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for text, count in zip(
        to_object_array(column.texts)[present_mask].tolist(), column.counts[present_mask].tolist(), strict=True
    ):
        if len(text) <= 2:
            variant_counts[text.lower()][text] += count
    top_two_counts = (sorted(counts.values())[-2:] for counts in variant_counts.values() if len(counts) > 1)
    return any(second_count >= max(MIN_CATEGORY_COUNT, top_count / 4) for second_count, top_count in top_two_counts)


def merge_variants(column: Column, present_mask: np.ndarray, keep_case: bool) -> np.ndarray:
    """Return the most frequent variant of each of `column.values`, or None where `present_mask` is False."""
    merged = np.where(present_mask, to_object_array(column.texts), np.array(None))
    texts = merged[present_mask].tolist()
    keys = compute_match_keys(texts, keep_case)
    if len(set(keys)) < len(keys):
        text_codes, _ = factorize_cells(texts)
        counts = np.bincount(text_codes, column.counts[present_mask])[text_codes].tolist()
        rarest_first = sorted(zip(counts, texts, keys, strict=True))
        canonical_by_key = {key: text for _, text, key in rarest_first}
        merged[present_mask] = to_object_array([canonical_by_key[key] for key in keys])
    return merged


def normalize_categories(
    name: str | int, column: Column, parse_options: ParseOptions, diagnostics: list[Diagnostic]
) -> np.ndarray:
    """Apply `merge_variants` to a feature column, and append any diagnostic to `diagnostics`."""
    missing_markers = (
        parse_options.missing_markers - {"NA"}
        if is_na_ambiguous(column.texts, parse_options)
        else parse_options.missing_markers
    )
    present_mask = ~compute_membership_mask(column.texts, missing_markers) & (column.counts > 0)
    keep_case = parse_options.keep_case or column.declared_type is not None or is_case_significant(column, present_mask)
    merged = merge_variants(column, present_mask, keep_case)
    diagnostics += describe_merged_variants(name, column, merged)
    return merged


def describe_merged_variants(name: str | int, column: Column, merged: np.ndarray) -> list[Diagnostic]:
    for text, category in zip(column.texts, merged.tolist(), strict=True):
        if category is not None and category != text:
            message = f"merged variants of the same value, such as {format_value(text)} as {format_value(category)}"
            return [Diagnostic(name, message, "List the column in categorical_features to make it case-sensitive")]
    return []


def select_frequent_categories(
    merged: np.ndarray, counts: np.ndarray, n_unlisted: int = 0
) -> tuple[tuple[str, ...], float]:
    """Return the categories to retain, and the expected fraction of new rows with an unknown category.

    Categories are sorted, so their order reveals nothing about the rows. `n_unlisted` other values occur once.
    """
    codes, unique_values = factorize_cells(merged)
    totals = np.where(
        np.equal(to_object_array(unique_values), np.array(None)), 0, np.bincount(codes, counts, len(unique_values))
    )
    categories = to_object_array(unique_values)[totals >= MIN_CATEGORY_COUNT].tolist()
    # Leave-one-out estimate: a row is unknown unless its category reaches MIN_CATEGORY_COUNT without it.
    n_unknown = totals[totals <= MIN_CATEGORY_COUNT].sum() + n_unlisted
    sorted_categories = tuple(
        category for _, category in sorted(zip(compute_match_keys(categories), categories, strict=True))
    )
    return sorted_categories, float(n_unknown / max(1, totals.sum() + n_unlisted))


def _parse_literal(text: str) -> Hashable:
    """Parse `text` as a number, timestamp or duration, or return None."""
    if len(text) < 100 and _NUMBER_PATTERN.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text.replace(",", "."))
    if _TEMPORAL_PREFIX_PATTERN.match(text):
        return parse_dates([text]).by_order["dmy"].item() or parse_durations([text]).item()
    return None


class Vocabulary:
    """Maps values to category codes by text or, if the match is unique, by parsed value: `01` is 1, `yes` is true."""

    def __init__(self, name: str | int, categories: Sequence[str], parse_options: ParseOptions) -> None:
        self._name = name
        self._categories = categories
        self._keep_case = parse_options.keep_case
        self._missing_markers = parse_options.missing_markers
        self.code_by_category: dict[Hashable, int] = {category: code for code, category in enumerate(categories)}

    @cached_property
    def _codes_by_key(self) -> dict[str, list[int]]:
        return _group_indices_by_key(compute_match_keys(normalize_strings(self._categories), self._keep_case))

    @cached_property
    def _is_boolean(self) -> bool:
        keys = {key.lower() for key in self._codes_by_key}
        return any(keys <= set(pair) for pair in BOOLEAN_ALIAS_PAIRS)

    @cached_property
    def _codes_by_parsed_value(self) -> dict[Hashable, list[int]]:
        return _group_indices_by_key([self._parse_value(category) for category in normalize_strings(self._categories)])

    @cached_property
    def _has_large_integers(self) -> bool:
        return any(
            isinstance(parsed_value, int) and abs(parsed_value) >= EXACT_INTEGER_LIMIT
            for parsed_value in self._codes_by_parsed_value
        )

    def _parse_value(self, text: str) -> Hashable:
        return BOOLEAN_ALIASES.get(text.lower(), _parse_literal(text)) if self._is_boolean else _parse_literal(text)

    @cached_property
    def _code_by_number(self) -> dict[Hashable, int]:
        """The codes of the numbers that denote exactly one category."""
        return {
            number: codes[0]
            for number, codes in self._codes_by_parsed_value.items()
            if isinstance(number, int | float) and abs(number) < EXACT_INTEGER_LIMIT and len(codes) == 1
        }

    def lookup_codes(self, values: list[Any]) -> list[int]:
        """Return the code of each of `values` that equals a category or its number, and UNKNOWN for the others."""
        return [
            self.code_by_category.get(value, UNKNOWN)
            if isinstance(value, str)
            else self._code_by_number.get(value, UNKNOWN)
            if type(value) in (int, float)
            else UNKNOWN
            for value in values
        ]

    def encode_column(self, column: Column) -> np.ndarray:
        """Return the category code of each of `column.values`, or UNKNOWN."""
        values = column.values.tolist()
        exact_codes = self.lookup_codes(values)
        codes = np.array(exact_codes, np.intp)
        if self._categories and UNKNOWN in exact_codes:
            unmatched_indices = np.flatnonzero((codes == UNKNOWN) & (column.counts > 0)).tolist()
            texts = [column.texts[index] for index in unmatched_indices]
            keys = compute_match_keys(texts, self._keep_case)
            for index, text, key in zip(unmatched_indices, texts, keys, strict=True):
                codes[index] = self._find_code(values[index], text, key)
        return codes

    def _find_code(self, value: object, text: str, key: str) -> int:
        """Return the code of a `value` without an exact match, using its normalized `text` and its matching `key`."""
        if not text:
            return UNKNOWN
        if isinstance(value, NUMBER_TYPES) and not isinstance(value, bool):
            return self._find_number_code(value, text)
        if text in self.code_by_category:
            return self.code_by_category[text]
        codes = self._codes_by_key.get(key)
        if text in self._missing_markers:  # The missing-value marker NA must not match the category Na.
            return UNKNOWN
        if not codes and self._codes_by_parsed_value:
            codes = self._find_codes_by_value(self._parse_value(text))
        return codes[0] if codes and len(codes) == 1 else UNKNOWN

    def _find_codes_by_value(self, parsed_value: Hashable) -> list[int] | None:
        if isinstance(parsed_value, float) and parsed_value not in self._codes_by_parsed_value:
            parsed_value = shorten_float32(parsed_value)
        return self._codes_by_parsed_value.get(parsed_value)

    def _find_number_code(self, value: object, text: str) -> int:
        hint = "Pass the column as strings"
        if (
            isinstance(value, float | np.floating)
            and abs(float(value)) >= EXACT_INTEGER_LIMIT
            and self._has_large_integers
        ):
            raise ColumnError(Diagnostic(self._name, f"{value} is a float, which has lost a code's last digits", hint))
        codes = self._find_codes_by_value(_parse_literal(text)) or [UNKNOWN]
        if len(codes) > 1:
            categories = format_values(self._categories[code] for code in codes)
            raise ColumnError(
                Diagnostic(self._name, f"the number {text} could be any of the categories {categories}", hint)
            )
        return codes[0]


def match_labels(column: Column, classes: Sequence[str], parse_options: ParseOptions) -> np.ndarray:
    """Return the index in `classes` of each of `column.values`, or UNKNOWN. `1.0000` is `1` even if `01` is a class."""
    vocabulary = Vocabulary("y", classes, parse_options)
    codes = vocabulary.encode_column(column)
    for index in np.flatnonzero(codes == UNKNOWN).tolist():
        if match := _ZERO_FRACTION_PATTERN.fullmatch(column.texts[index]):
            codes[index] = vocabulary.code_by_category.get(match[1], UNKNOWN)
    return codes


def _group_indices_by_key(keys: Sequence[Hashable]) -> dict:
    indices = defaultdict(list)
    for index, key in enumerate(keys):
        if key is not None:
            indices[key].append(index)
    return dict(indices)


def has_excess_unknowns(n_unknown: int, n_present: int, expected_fraction: float) -> bool:
    """Return whether the unknown fraction far exceeds `expected_fraction`, allowing for sampling error."""
    if n_unknown < 5:
        return False
    sampling_tolerance = 3 * (expected_fraction * (1 - expected_fraction) / n_present) ** 0.5
    return n_unknown / n_present > expected_fraction + 0.2 * (1 - expected_fraction) + sampling_tolerance
