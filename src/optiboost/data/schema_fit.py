"""The schema fit, shared by in-memory tables, files and Dask summaries: each column's type and categories."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from optiboost.data.categories import normalize_categories, select_frequent_categories
from optiboost.data.columns import Column
from optiboost.data.errors import Diagnostic, format_value
from optiboost.data.inference import infer_types
from optiboost.data.schema import CATEGORY, TEXT, ColumnType, ParseOptions
from optiboost.runtime import limits

_MAX_LOW_CARDINALITY = 30

# Receives the names of the categorical columns. For each that is only a sample of its values, it returns a column of
# all values that occur more than once, and the number of values that occur once.
type CategoryCounter[Name] = Callable[[list[Name]], Mapping[Name, tuple[Column, int]]]


@dataclass(frozen=True)
class SchemaFit[Name: str | int]:
    """The fitted types, and the intermediate results that callers reuse."""

    types: dict[Name, ColumnType]
    columns: dict[Name, Column]  # The input columns. Categorical ones are dictionary-encoded.
    merged_values: dict[Name, np.ndarray]  # By categorical column, the category of each distinct value, or None.
    diagnostics: list[Diagnostic]


def fit_schema[Name: str | int](
    columns: Mapping[Name, Column],
    parse_options: ParseOptions,
    *,
    declared_types: Mapping[Name, str],
    infer_text: bool,
    parsed_types: Mapping[Name, ColumnType] | None = None,
    case_sensitive: Collection[Name] = (),
    keep_rare_categories: bool = False,
    count_categories: CategoryCounter[Name] | None = None,
) -> SchemaFit[Name]:
    """Determine the type of each of `columns`, and the categories of the categorical ones.

    A type comes from `declared_types` (the user's), else from `parsed_types` (an earlier fit's), else from the values.
    Without `infer_text`, only a declared column is free text. Categories always come from the values. Those that occur
    once are dropped unless `keep_rare_categories` is set, so that a model stores no identifiers.
    """
    diagnostics: list[Diagnostic] = []
    known_types = {
        name: ColumnType(CATEGORY) if column_type.kind == TEXT and not infer_text else column_type
        for name, column_type in (parsed_types or {}).items()
        if name not in declared_types
    }
    untyped_columns = {name: column for name, column in columns.items() if name not in known_types}
    known_types |= infer_types(untyped_columns, declared_types, parse_options, infer_text, diagnostics)
    fit = SchemaFit({name: known_types[name] for name in columns}, dict(columns), {}, diagnostics)
    categorical_names = [name for name in columns if known_types[name].kind == CATEGORY]
    recounted_columns = count_categories(categorical_names) if count_categories else {}
    case_sensitive_options = replace(parse_options, keep_case=True)
    for name in categorical_names:
        column, n_unlisted = recounted_columns.get(name, (columns[name], 0))
        # The variants in a parsed column are already merged.
        options = case_sensitive_options if name in case_sensitive or column.is_parsed else parse_options
        fit.columns[name] = column = column.to_dictionary_encoded().shorten_floats()
        fit.merged_values[name] = merged = normalize_categories(name, column, options, diagnostics)
        if keep_rare_categories:
            fit.types[name] = ColumnType(CATEGORY, tuple(sorted(set(merged.tolist()) - {None})))
        else:
            categories, unknown_fraction = select_frequent_categories(merged, column.counts, n_unlisted)
            limits.check_category_count(format_value(name), len(categories))
            is_high_cardinality = len(set(merged.tolist()) - {None}) + n_unlisted > _MAX_LOW_CARDINALITY
            fit.types[name] = ColumnType(
                CATEGORY, categories, unknown_fraction, _is_high_cardinality=is_high_cardinality
            )
    return fit
