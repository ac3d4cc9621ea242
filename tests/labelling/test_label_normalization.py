"""Tests of label normalization and typo detection."""

from collections import Counter

import pytest

from optiboost.data.columns import Column
from optiboost.data.schema import ParseOptions
from optiboost.data.text_labels import normalize_labels
from optiboost.labelling.label_normalization import build_canonical_names, validate_new_classes
from optiboost.tables import TableError


def validate_counts(counts):
    validate_new_classes(Counter(counts), (), dict.fromkeys(counts, "a row"))


@pytest.mark.parametrize(
    ("labels", "expected_name"),
    [
        (["Yes", "Yes", "YES", "yes"], "Yes"),
        (["1,00", "1,00", "1.0", "1"], "1"),
        (["1.5", "1.5", "1,5"], "1.5"),
        (["not  sure", "not sure", "not sure"], "not sure"),
    ],
)
def test_label_variants_map_to_one_canonical_name(labels, expected_name):
    assert set(build_canonical_names(labels, keep_case=False).values()) == {expected_name}


@pytest.mark.parametrize(
    ("labels", "n_classes"),
    [
        (["Yes", "Yes", "YES", "true", "not  sure", "Not sure"], 3),
        (["1,00", "1.0000", "1", "1.5", "1,5"], 2),
        (["1", "01", "1.0"], 2),
    ],
)
def test_evaluation_maps_label_variants_to_same_classes_as_labelling(labels, n_classes):
    canonical_names = build_canonical_names(labels, keep_case=False)
    classes = sorted(set(canonical_names.values()))
    assert len(classes) == n_classes
    matched_classes = normalize_labels(Column.from_cells(labels), classes, ParseOptions())
    assert matched_classes.tolist() == [canonical_names[label] for label in labels]


@pytest.mark.parametrize(
    ("label", "typo"),
    [
        *[("yes", typo) for typo in ("yse", "ye", "y", "yess", "tes", "eys", "yes.")],
        ("no", "np"),
        ("y", "yes"),
        ("complaint", "compliant"),
        ("not urgent", "not_urgent"),
        ("maintenance", "maintainance"),
        ("1", "11"),
        ("1", "01"),
    ],
)
def test_typo_raises_with_suggestion(label, typo):
    with pytest.raises(TableError, match=f"did you mean '{label}'"):
        validate_counts({label: 12, typo: 1})


def test_letter_among_numeric_labels_raises():
    with pytest.raises(TableError, match="Every other label is a number"):
        validate_counts({"0": 20, "1": 20, "O": 1})


@pytest.mark.parametrize(
    "counts",
    [
        {"A": 30, "B": 1},
        {"0": 30, "1": 1, "10": 1},
        {"type 1": 30, "type 2": 1},
        {"grade a": 30, "grade b": 1},
        {"normal": 30, "abnormal": 1},
        {"relevant": 30, "irrelevant": 1},
        {"ham": 30, "spam": 1},
        {"cat": 30, "car": 20},
    ],
)
def test_distinct_classes_are_accepted(counts):
    assert validate_counts(counts) is None
