"""Errors, warnings and diagnostics about input tables, formatted for Python or for the command line."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

from optiboost.runtime.validation import ParameterError

_PACKAGE_DIRECTORY = os.path.dirname(os.path.dirname(__file__)) + os.sep


class TableError(ValueError):
    """A file cannot be read with the specified options. The message is one line that names the cause."""


class ColumnWarning(UserWarning):
    """A column was excluded, was modified, or contains mostly unknown categories."""


@dataclass(frozen=True)
class Diagnostic:
    """A message about a column, with a suggested fix for Python and one for the command line."""

    column: str | int
    message: str
    python_hint: str = ""
    cli_hint: str = ""
    row: int | None = None

    def format_for_python(self) -> str:
        row_suffix = "" if self.row is None else f", row {self.row}"
        return f"Column {format_value(self.column)}{row_suffix}: {self.message}." + (
            f" {self.python_hint}." if self.python_hint else ""
        )

    def format_for_cli(self) -> str:
        row_suffix = "" if self.row is None else f", data row {self.row + 1:,}"
        hint = f"; {self.cli_hint}" if self.cli_hint else ""
        return f"column {format_value(self.column)}{row_suffix}: {self.message}{hint}"


class ColumnError(ParameterError):
    """A column cannot be parsed as its type."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic)
        self.diagnostic = diagnostic

    def __str__(self) -> str:
        return self.diagnostic.format_for_python()


def warn_at_caller(message: str, category: type[Warning] = ColumnWarning) -> None:
    """Emit a warning attributed to the first stack frame outside the package."""
    warnings.warn(message, category, skip_file_prefixes=(_PACKAGE_DIRECTORY,))


def format_value(text: str | int) -> str:
    """Quote `text` on one line, truncated to 60 characters and with control characters escaped."""
    return repr(text if isinstance(text, int) or len(text) <= 60 else text[:57] + "...")


def format_values(texts: Iterable[str | int], max_items: int = 6) -> str:
    items = list(texts)
    suffix = f" and {len(items) - max_items:,} more" if len(items) > max_items else ""
    return ", ".join(map(format_value, items[:max_items])) + suffix


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def summarise_error(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200]
