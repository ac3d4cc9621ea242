"""Column types and parse options."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from optiboost.data.datetimes import parse_dates
from optiboost.data.errors import format_count
from optiboost.data.normalization import normalize_strings
from optiboost.data.numbers import parse_numbers
from optiboost.runtime.pickling import PickleFieldsMixin

NUMBER = "number"
BOOLEAN = "boolean"
CATEGORY = "category"
ORDERED = "ordered"
DATE = "date"
TIME = "time"
DURATION = "duration"
TEXT = "text"
EMPTY = "empty"
DECLARABLE_TYPES = (NUMBER, BOOLEAN, CATEGORY, DATE, TIME, DURATION, TEXT)
TYPE_NAMES = (*DECLARABLE_TYPES, ORDERED, EMPTY)

_DEFAULT_MISSING_MARKERS = {"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N"}
_SPREADSHEET_ERRORS = {"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
# These are often valid categories, so they count as missing only in non-categorical columns.
_NUMERIC_MISSING_MARKERS = {
    "None",
    "none",
    "na",
    "Na",
    "NAN",
    "Null",
    "N/a",
    "n.a.",
    "Nan",
    "-nan",
    "-",
    "--",
    "–",
    "—",
    ".",
}


@dataclass(frozen=True)
class ParsingRules:
    """Overrides of the default parsing, with which a loaded model reads values as it did when it was trained."""

    # If set, an in-memory value matches only the category that equals this function's result.
    format_category: Callable[[object], str | None] | None = None
    accepts_durations: bool = False  # Whether a date column may hold durations instead.
    prefers_file_date_order: bool = False  # Whether the order detected in a file overrides the training order.


@dataclass(frozen=True)
class ColumnType:
    """A column's type as inferred in training. It determines how the column is parsed afterwards.

    Attributes
    ----------
    kind : str
        "number", "boolean", "category", "ordered", "date", "time", "duration", "text" or "empty".
    levels : tuple of str
        The categories that occurred often enough or, for an ordered column, all categories in order.
    unknown_share : float
        The expected fraction of new rows whose value is not in `levels`.
    exact : bool
        Whether categories are matched by exact text only. Only a loaded model can have it set.
    unit : str
        The unit or currency that numbers were written with.
    decimal, thousands : str or None
        The decimal separator (None for the default point) and the thousands separator, if any.
    date_order : {"dmy", "mdy"} or None
        How 01/02/2024 is parsed, if the training data determined it.
    zoned : bool or None
        Whether timestamps have a time zone. None, which only a loaded model can have, accepts both.
    calendar : tuple of str
        The calendar features derived from a date, among "hour", "weekday" and "month".
    time_zone : str or None
        The zone of the calendar features, as an IANA name or an offset such as "+09:00". None is UTC, or no zone.

    Examples
    --------
    >>> print(ColumnType("number", unit="kg"))
    number in kg
    """

    kind: str = NUMBER
    levels: tuple[str, ...] = ()
    unknown_share: float = 0.0
    exact: bool = False
    unit: str = ""
    decimal: str | None = None
    thousands: str | None = None
    date_order: str | None = None
    zoned: bool | None = False
    calendar: tuple[str, ...] = ()
    time_zone: str | None = None
    # Whether `fit` removes the rare categories. It is not stored.
    _is_high_cardinality: bool = field(default=False, repr=False, compare=False, kw_only=True)
    _rules: ParsingRules = field(default=ParsingRules(), repr=False, compare=False, kw_only=True)

    @property
    def is_left_out(self) -> bool:
        """Whether the column is excluded from training, because it had no values or only rare ones."""
        return self.kind == EMPTY or (self.kind == CATEGORY and not self.levels)

    def __str__(self) -> str:
        if self.is_left_out:
            return "left out: " + ("no values" if self.kind == EMPTY else "no value is frequent enough")
        if self.kind in (CATEGORY, ORDERED):
            return f"{'ordered ' * (self.kind == ORDERED)}category of {format_count(len(self.levels), 'value')}"
        if self.kind == DATE:
            name = "timestamp in UTC" if self.zoned else "timestamp" if "hour" in self.calendar else "date"
            return (
                name
                + (f", with its {', '.join(self.calendar)}" if self.calendar else "")
                + (f" in {self.time_zone}" if self.time_zone else "")
            )
        return {TIME: "time of day", TEXT: "free text"}.get(self.kind, self.kind) + f" in {self.unit}" * bool(self.unit)


PLAIN_NUMBER = ColumnType()


class Schema(Mapping[str, ColumnType]):
    """The type of each of a model's columns, by name. It prints as a table.

    Parameters
    ----------
    types : mapping of str to ColumnType
        The columns in order.

    Examples
    --------
    >>> Schema({"age": ColumnType("number"), "note": ColumnType("text")})
    age   number
    note  free text
    """

    def __init__(self, types: Mapping[str, ColumnType]) -> None:
        self._types = types

    def __getitem__(self, name: str) -> ColumnType:
        return self._types[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._types)

    def __len__(self) -> int:
        return len(self._types)

    def __repr__(self) -> str:
        width = max(map(len, self), default=0)
        return "\n".join(f"{name:{width}}  {column_type}" for name, column_type in self.items())


@dataclass(frozen=True)
class ParseOptions(PickleFieldsMixin):
    """Options for parsing a table's values. A model stores the first four fields; the others apply to one file."""

    missing: tuple[str, ...] = ()  # Missing-value markers in addition to the defaults.
    not_missing: tuple[str, ...] = ()
    keep_case: bool = False
    ignored_columns: tuple[str, ...] = ()  # The training file's columns that are not features.
    decimal: str | None = None  # The decimal separator that the user specified.
    date_order: str | None = None
    is_semicolon_delimited: bool = False  # A semicolon delimiter suggests that 1.234 may mean 1234.
    detected_separators: frozenset[str] = frozenset()  # The decimal separators that unambiguous values in the file use.
    detected_date_order: str | None = None  # The day and month order that unambiguous dates in the file use.

    @cached_property
    def missing_markers(self) -> frozenset[str]:
        """The strings that denote a missing value in any column."""
        return self._remove_not_missing(
            _DEFAULT_MISSING_MARKERS | _SPREADSHEET_ERRORS | set(normalize_strings(self.missing))
        )

    @cached_property
    def numeric_missing_markers(self) -> frozenset[str]:
        return self._remove_not_missing(_NUMERIC_MISSING_MARKERS | self.missing_markers)

    def _remove_not_missing(self, markers: set[str]) -> frozenset[str]:
        return frozenset(markers - set(normalize_strings(self.not_missing)) | {""})

    @cached_property
    def missing_sentinels(self) -> dict[str, np.ndarray]:
        """The parsed `missing` markers by dtype kind: -999 also matches -999.0, and 1900-01-01 its midnight."""
        texts = normalize_strings(self.missing)
        dates = parse_dates(texts)
        return {"f": parse_numbers(texts).by_separator["."], "M": dates.by_order["dmy"][~dates.ambiguous_mask]}


class TypedColumns(dict[str, np.ndarray]):
    """Parsed columns with their types.

    An estimator uses `types` without inference, so a model trained on a file retains the file's units and formats.

    Parameters
    ----------
    columns : mapping of str to ndarray
        Floats for numbers and booleans, `datetime64[us]` for dates, `timedelta64[us]` for times and durations,
        and objects (str or None) for categories and text.
    types : mapping of str to ColumnType
        The type of each column.
    parse_options : ParseOptions
        The missing-value markers and case sensitivity.

    Examples
    --------
    >>> columns = TypedColumns({"weight": np.array([1.5, 2.0])}, {"weight": ColumnType(unit="kg")}, ParseOptions())
    >>> columns.take([1])
    {'weight': array([2.])}
    """

    def __init__(
        self, columns: Mapping[str, np.ndarray], types: Mapping[str, ColumnType], parse_options: ParseOptions
    ) -> None:
        super().__init__(columns)
        self.types = types
        self.parse_options = parse_options

    def take(self, rows: slice | np.ndarray | list[int]) -> TypedColumns:
        """Return the selected `rows`."""
        return TypedColumns({name: column[rows] for name, column in self.items()}, self.types, self.parse_options)

    def concatenate_rows(self, *others: Mapping[str, np.ndarray]) -> TypedColumns:
        """Return these rows followed by the rows of `others`."""
        columns = {name: np.concatenate([self[name], *(other[name] for other in others)]) for name in self}
        return TypedColumns(columns, self.types, self.parse_options)
