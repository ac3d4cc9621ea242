"""File options specified by the user, and the layout inferred in training."""

from dataclasses import dataclass, field
from typing import Any, Literal

from optiboost.data.errors import TableError, format_value
from optiboost.data.schema import CATEGORY, ColumnType, ParseOptions

_STORED_VALUE_TYPES = {
    "target": str,
    "labels": list,
    "names": list,
    "header": bool,
    "missing": list,
    "not_missing": list,
    "keep_case": bool,
}


@dataclass(frozen=True)
class FileOptions:
    """The format of one file. An option that is None is detected from the content.

    Parameters
    ----------
    header : bool, optional
        Whether the file has a row of column names.
    separator : str, optional
        The character between cells, or "tab", "space" or "none" (a single column).
    decimal : {".", ","}, optional
        The decimal separator.
    date_order : {"dmy", "mdy"}, optional
        Whether the day or the month comes first in 01/02/2024.
    encoding : str, optional
        The name of the text's encoding.
    sheet : str, optional
        The name of a workbook's sheet.
    quoting : bool, optional
        Whether double quotes enclose cells, as in CSV. If False, they are ordinary characters.
    skip_rows : int, optional
        The number of non-empty rows to skip under the header, such as a row of units.

    Examples
    --------
    >>> FileOptions(separator="space").separator
    ' '
    """

    header: bool | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    encoding: str | None = None
    sheet: str | None = None
    quoting: bool | None = None
    skip_rows: int | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise TableError("--decimal must be '.' or ','")
        if self.date_order not in (None, "dmy", "mdy"):
            raise TableError("--date-order must be dmy or mdy")
        if self.skip_rows is not None and self.skip_rows < 0:
            raise TableError("--skip-rows must not be negative")
        if self.separator is not None and self.separator != "none":
            separator = {"\\t": "\t", "tab": "\t", "space": " "}.get(self.separator, self.separator)
            if len(separator) != 1 or separator in '"\r\n\0':
                raise TableError("--separator must be one character, 'tab', 'space' or 'none'")
            object.__setattr__(self, "separator", separator)
        try:
            "a".encode(self.encoding or "utf_8")
        except LookupError, ValueError:
            raise TableError(f"unknown encoding {format_value(str(self.encoding))}") from None


@dataclass(frozen=True)
class Layout:
    """A training file's columns. `read_chunks` uses it to parse other files.

    Attributes
    ----------
    target : str
        The label column, which is empty for a model that was not trained from a file.
    labels : list of str
        The classes, sorted numerically if all are numbers and otherwise alphabetically.
    schema : dict of str to ColumnType
        The features in order.
    names : list of str
        Every column of the training file, for files without a header.
    header : bool
        Whether the training file had a row of names.
    missing, not_missing : list of str
        The markers of missing values that the user added and removed.
    keep_case : bool
        Whether values are case-sensitive.
    """

    target: str
    labels: list[str]
    schema: dict[str, ColumnType]
    names: list[str]
    header: bool
    missing: list[str] = field(default_factory=list)
    not_missing: list[str] = field(default_factory=list)
    keep_case: bool = False

    @property
    def types(self) -> dict[str, str]:
        """Each feature's type name."""
        return {name: column_type.kind for name, column_type in self.schema.items()}

    @property
    def categories(self) -> dict[str, list[str]]:
        """The categories of each categorical feature."""
        return {
            name: list(column_type.levels) for name, column_type in self.schema.items() if column_type.kind == CATEGORY
        }

    @property
    def conventions(self) -> ParseOptions:
        """The parse options that a model stores."""
        ignored_columns = tuple(
            dict.fromkeys(name for name in self.names if name not in self.schema and name != self.target)
        )
        return ParseOptions(
            tuple(dict.fromkeys(self.missing)), tuple(dict.fromkeys(self.not_missing)), self.keep_case, ignored_columns
        )

    def to_dict(self) -> dict[str, Any]:
        """Serialize every field except `schema`, which the model stores.

        Returns
        -------
        dict
            Values that JSON can store.
        """
        return {
            "target": self.target,
            "labels": self.labels,
            "names": self.names,
            "header": self.header,
            "missing": self.missing,
            "not_missing": self.not_missing,
            "keep_case": self.keep_case,
        }

    @classmethod
    def from_dict(cls, stored: Any, schema: dict[str, ColumnType]) -> Layout:
        """Rebuild a layout.

        Parameters
        ----------
        stored : dict
            The result of `to_dict`. A `TableError` is raised if it is malformed.
        schema : dict of str to ColumnType
            The model's columns.

        Returns
        -------
        Layout
            The training file's columns.
        """
        try:
            layout = cls(
                target=stored["target"],
                labels=stored["labels"],
                schema=schema,
                names=stored["names"],
                header=stored["header"],
                missing=stored["missing"],
                not_missing=stored["not_missing"],
                keep_case=stored["keep_case"],
            )
            texts = "".join([*layout.labels, *layout.names, *layout.missing, *layout.not_missing])
            is_valid = (
                all(type(stored[name]) is expected_type for name, expected_type in _STORED_VALUE_TYPES.items())
                and "\0" not in texts
            )
            if is_valid and layout.target not in schema and {layout.target, *schema} <= set(layout.names):
                return layout
        except TypeError, KeyError:
            pass
        raise TableError("the model's stored column layout is corrupt")
