"""Options that several commands share.

`@training_file_options` passes a command a `TrainingFileReader` as the argument `reader`, and
`@prediction_file_options` passes a `FileReader`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from optiboost import workflows
from optiboost.cli.messages import create_monitor

if TYPE_CHECKING:
    from optiboost.tables import FileOptions, TrainingTable

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

# The reader reports unreadable paths, as it does all other file errors.
DATA_PATH = click.Path(allow_dash=True, readable=False)
# Duplicated from data.schema, which imports NumPy.
_COLUMN_TYPES = ("number", "boolean", "category", "date", "time", "duration", "text")


class NonNanFloatRange(click.FloatRange):
    """A float range that also rejects NaN, which click's bounds checks accept."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


@dataclass(frozen=True)
class FileReader:
    """The values of the options that describe a file's format."""

    header: bool | None
    separator: str | None
    decimal: Any
    date_order: Any
    encoding: str | None
    sheet: str | None
    quoting: bool | None
    skip_rows: int | None
    missing: tuple[str, ...]

    def to_file_options(self) -> FileOptions:
        """Return the options that describe the file format."""
        from optiboost.tables import FileOptions

        return FileOptions(**{field.name: getattr(self, field.name) for field in fields(FileOptions)})

    def to_data_file(self, path: str) -> workflows.DataFile:
        """Return `path` together with its format."""
        return workflows.DataFile(path, self.to_file_options(), self.missing)


@dataclass(frozen=True)
class TrainingFileReader(FileReader):
    """Adds the values of the options that select and parse a training file's columns."""

    ignore: tuple[str, ...]
    types: dict[str, str]
    not_missing: tuple[str, ...]
    keep_case: bool

    @property
    def column_options(self) -> dict[str, Any]:
        """The options as keyword arguments of `train_file` and `read_training`."""
        return {
            "ignore": self.ignore,
            "types": self.types,
            "not_missing": self.not_missing,
            "keep_case": self.keep_case,
        }

    def read(self, path: str, target: str, group: str | None = None) -> TrainingTable:
        """Read the labelled rows. Diagnostics and the count of skipped rows go to standard error."""
        from optiboost.workflows.inputs import read_training_table

        return read_training_table(
            self.to_data_file(path), target, create_monitor(), group=group, **self.column_options
        )


def _parse_types(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    types = {}
    for item in values:
        column, _, type_name = item.rpartition("=")
        if not column or type_name.strip().lower() not in _COLUMN_TYPES:
            raise click.BadParameter(
                f"{item!r} is not of the form COLUMN=category. The types are {', '.join(_COLUMN_TYPES)}."
            )
        types[column.strip()] = type_name.strip().lower()
    return types


def _make_reader_decorator(reader_class: type[FileReader], *options: Decorator) -> Decorator:
    """Return a decorator that adds `options` to a command and passes their values as one `reader_class` instance."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def wrapper(**arguments: Any) -> Any:
            reader = reader_class(**{field.name: arguments.pop(field.name) for field in fields(reader_class)})
            return command(reader=reader, **arguments)

        decorated: Command = wrapper
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


_FILE_OPTIONS: list[Decorator] = [
    click.option("--header/--no-header", default=None, help="Whether the file has a header row."),
    click.option("--separator", metavar="CHAR", help="The field delimiter: a character, tab, space or none."),
    click.option("--quoting/--no-quoting", default=None, help="Whether double quotes enclose cells, as in CSV."),
    click.option(
        "--skip-rows", type=click.IntRange(0), metavar="N", help="Rows to skip under the header, such as units."
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal separator."),
    click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="Day or month first in 01/02/2024."),
    click.option("--encoding", metavar="NAME", help="The text encoding, such as cp1251."),
    click.option("--sheet", metavar="NAME", help="The worksheet to read."),
    click.option("--missing", metavar="TEXT", multiple=True, help="A marker of missing values. Repeatable."),
]

prediction_file_options = _make_reader_decorator(FileReader, *_FILE_OPTIONS)
training_file_options = _make_reader_decorator(
    TrainingFileReader,
    click.option(
        "--ignore", metavar="COLUMN", multiple=True, help="A column to exclude from the features. Repeatable."
    ),
    click.option(
        "--type",
        "types",
        metavar="COLUMN=TYPE",
        multiple=True,
        callback=_parse_types,
        help=f"Read a column as one of {', '.join(_COLUMN_TYPES)}. Repeatable.",
    ),
    *_FILE_OPTIONS,
    click.option(
        "--not-missing",
        metavar="TEXT",
        multiple=True,
        help="A default missing-value marker, such as NA, to read as a value.",
    ),
    click.option("--keep-case", is_flag=True, help="Distinguish values that differ only in letter case."),
)

escape_option: Decorator = click.option(
    "--no-escape", is_flag=True, help="Do not escape text that a spreadsheet would evaluate as a formula."
)
csv_output_option: Decorator = click.option(
    "--output", "-o", metavar="FILE", default="-", help="The CSV file to write.  [default: standard output]"
)
identifier_option: Decorator = click.option(
    "--id", "identifier", metavar="COLUMN", help="A column to copy to the output."
)
target_option: Decorator = click.option(
    "--target", "-t", metavar="COLUMN", help="The label column.  [default: as in training]"
)
delta_option: Decorator = click.option(
    "--delta",
    type=NonNanFloatRange(0, 1, min_open=True, max_open=True),
    default=0.05,
    show_default=True,
    metavar="P",
    help="The failure probability of each bound and interval.",
)
jobs_option: Decorator = click.option(
    "--jobs", "n_jobs", type=click.IntRange(1), metavar="N", help="The number of threads.  [default: all cores]"
)
threshold_option: Decorator = click.option(
    "--threshold",
    type=NonNanFloatRange(0, 1),
    metavar="P",
    help="With two classes, predict the positive one where its probability is at least P.",
)
text_model_option: Decorator = click.option(
    "--text-model", metavar="NAME", help="The directory or hub name of the model's text model, if it has moved."
)
json_option: Decorator = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
