"""Alignment of input columns with the fitted columns, using scikit-learn's error messages."""

from collections.abc import Mapping
from typing import NamedTuple

from optiboost.data.containers import InputTable
from optiboost.data.errors import warn_at_caller


class FittedColumns(NamedTuple):
    """The columns of the training input."""

    n_columns: int
    names: tuple[str, ...] | None
    has_default_names: bool
    excluded_indices: frozenset[int]  # The columns that training excluded, which may be absent.
    ignored_names: tuple[str, ...]  # The training file's other columns, which may be present.


def align_columns(input_table: InputTable, fitted: FittedColumns, estimator_name: str) -> InputTable:
    """Align `input_table` with `fitted`. Names must match, except for excluded columns and a dict's key order."""
    fitted_names = fitted.names or (tuple(map(str, range(fitted.n_columns))) if fitted.has_default_names else None)
    names = input_table.names or (
        tuple(map(str, range(input_table.shape[1]))) if input_table.has_default_names else None
    )
    if names is None or (input_table.has_default_names and not set(names) & set(fitted_names or ())):
        if fitted.names:
            warn_at_caller(
                f"X does not have valid feature names, but {estimator_name} was fitted with feature names", UserWarning
            )
        return input_table
    if fitted_names is None or (fitted.has_default_names and not all(name.isdigit() for name in names)):
        if not all(name.isdigit() for name in names):
            warn_at_caller(f"X has feature names, but {estimator_name} was fitted without feature names", UserWarning)
        return input_table
    retained_names = tuple(name for name in names if name not in fitted.ignored_names)
    retained_name_set = set(retained_names)
    required_names = tuple(
        name
        for index, name in enumerate(fitted_names)
        if name in retained_name_set or index not in fitted.excluded_indices
    )
    if retained_names == required_names or (
        isinstance(input_table.source, Mapping) and retained_name_set == set(required_names)
    ):
        return input_table.select_columns(names, fitted_names)
    differences = {
        "Feature names unseen at fit time:\n": sorted(retained_name_set - set(fitted_names)),
        "Feature names seen at fit time, yet now missing:\n": sorted(set(required_names) - retained_name_set),
    }
    sections = [
        title + "".join(f"- {name}\n" for name in differing_names[:5])
        for title, differing_names in differences.items()
        if differing_names
    ]
    raise ValueError(
        "The feature names should match those that were passed during fit.\n"
        + ("".join(sections) or "Feature names must be in the same order as they were in fit.\n")
    )
