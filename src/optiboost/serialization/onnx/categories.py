"""Categories and missing markers. ONNX has no normalization, so a graph lists some variants and rejects others."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from optiboost.data.columns import Column
from optiboost.data.encoding import Encoder
from optiboost.data.numbers import BOOLEAN_ALIASES
from optiboost.data.schema_transform import CategoryMatch, SchemaTransformer
from optiboost.runtime.onnx_graph import ML_DOMAIN, GraphBuilder

_UNLISTED = -2  # Differs from the code of a listed value that matches no category.
_MAX_PATTERN_BYTES = 8000  # A much longer pattern exceeds the memory limit of RE2's DFA, and matches very slowly.
_SPACE_CLASS = r"[\s\x{a0}\x{2000}-\x{200b}\x{202f}\x{3000}\x{feff}]"
_INTEGER_PATTERN = re.compile(r"[-+]?[0-9]{1,15}")


def add_assertion(graph: GraphBuilder, values: str, error_mask: str, message: str) -> str:
    """Return `values`, or fail if any of `error_mask` is set. ONNX has no assertion, so an index is out of range."""
    error_count = graph("ReduceSum", graph.cast(error_mask, np.int64), keepdims=0)
    return graph("Add", values, graph("Gather", np.zeros(1), error_count, node_name=message))


def encode_numeric_categories(graph: GraphBuilder, column: str, encoder: Encoder, index: int) -> str:
    """Map each number to its category code, or to NaN. A widened float32 matches too."""
    numbers = [float(category) for category in encoder.categories[index]]
    widened = [float(np.float32(number)) for number in numbers if not number.is_integer()]
    return _to_float_codes(graph, _lookup_codes(graph, column, [0.0, *numbers, *widened], encoder, index))


def encode_string_categories(graph: GraphBuilder, column: str, encoder: Encoder, index: int) -> str:
    """Map each string to its category code, or to NaN."""
    column_type = encoder.types[index]
    categories = column_type.levels
    if not categories:
        return graph.repeat_for_rows(np.full(1, np.nan), column)
    variants = [variant for category in categories for variant in _list_variants(category)]
    if len(categories) <= 2:
        variants += [variant for alias in BOOLEAN_ALIASES for variant in _list_variants(alias)]
    codes = _lookup_codes(graph, column, [*variants, *sorted(encoder.parse_options.missing_markers)], encoder, index)
    values = _to_float_codes(graph, codes)
    if column_type.exact:
        return values
    # Matching the empty string is fast, so listed values cost little.
    unlisted = graph("Where", graph("Equal", codes, _UNLISTED), column, np.array("", object))
    flags = "" if encoder.parse_options.keep_case else "(?i)"
    error_masks = (
        graph("RegexFullMatch", unlisted, pattern=f"{flags}{_SPACE_CLASS}*(?:{alternatives}){_SPACE_CLASS}*")
        for alternatives in _join_patterns(map(_build_variant_pattern, categories))
    )
    error_mask = reduce(partial(graph, "Or"), error_masks, graph.add_constant(False))
    message = f"column {encoder.get_column_key(index)!r} has a category in a non-canonical case, spacing or format"
    return add_assertion(graph, values, error_mask, message)


def _join_patterns(patterns: Iterable[str]) -> Iterator[str]:
    """Yield alternations of at most `_MAX_PATTERN_BYTES`. A pattern that is longer by itself is omitted."""
    alternation = ""
    for pattern in patterns:
        if not 0 < len(pattern.encode()) < _MAX_PATTERN_BYTES:
            continue
        if len(f"{alternation}|{pattern}".encode()) > _MAX_PATTERN_BYTES:
            yield alternation
            alternation = ""
        alternation = f"{alternation}|{pattern}" if alternation else pattern
    if alternation:
        yield alternation


def replace_missing_markers(graph: GraphBuilder, texts: str, encoder: Encoder) -> str:
    """Replace each text that denotes a missing value by the empty string."""
    markers = "|".join(map(_escape_pattern, sorted(encoder.parse_options.missing_markers)))
    is_missing = graph("RegexFullMatch", texts, pattern=f"{_SPACE_CLASS}*(?:{markers}){_SPACE_CLASS}*")
    return graph("Where", is_missing, np.array("", object), texts)


def _list_variants(category: str) -> list[str]:
    variants = [category, category.lower(), category.upper(), category.title(), category.capitalize()]
    variants += [unicodedata.normalize(form, category) for form in ("NFD", "NFKC")]
    if _INTEGER_PATTERN.fullmatch(category):
        variants += [str(int(category)), str(float(category))]
    return variants


def _build_variant_pattern(category: str) -> str:
    if _INTEGER_PATTERN.fullmatch(category):
        return rf"{'-' if category[0] == '-' else '[+]?'}0*{abs(int(category))}(?:[.,]0*)?"
    return f"{_SPACE_CLASS}+".join(map(_escape_pattern, category.split()))


def _escape_pattern(text: str) -> str:
    return "".join(character if character.isalnum() else rf"\x{{{ord(character):x}}}" for character in text)


def _lookup_codes(graph: GraphBuilder, column: str, values: list[Any], encoder: Encoder, index: int) -> str:
    """Map each of `values` to the code that `encoder` gives it, and any other value to `_UNLISTED`."""
    keys = Column.from_cells(values)
    match = SchemaTransformer({index: encoder.types[index]}, encoder.parse_options).transform_column(index, keys)
    assert isinstance(match, CategoryMatch)
    return graph(
        "LabelEncoder",
        column,
        domain=ML_DOMAIN,
        keys_tensor=graph.make_tensor(keys.values if isinstance(values[0], str) else keys.values.astype(float)),
        values_tensor=graph.make_tensor(match.codes.astype(np.int64)),
        default_tensor=graph.make_tensor(np.array([_UNLISTED], np.int64)),
    )


def _to_float_codes(graph: GraphBuilder, codes: str) -> str:
    return graph("Where", graph("Less", codes, 0), np.nan, graph.cast(codes, float))
