"""`optiboost experiment NAME`: rerun an experiment, and write its CSV and PNG."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from optiboost import workflows
from optiboost.cli.messages import create_monitor
from optiboost.cli.options import DATA_PATH, Command, Decorator, NonNanFloatRange, delta_option, training_file_options
from optiboost.cli.output import open_output, validate_output_path, write_csv
from optiboost.runtime.optional_dependencies import import_optional
from optiboost.runtime.printable import to_printable

_GAMMA_RANGE = NonNanFloatRange(0, 0.5, min_open=True, max_open=True)


class _CommaSeparatedList(click.ParamType):
    name = "list"

    def __init__(self, item_type: click.ParamType) -> None:
        self._item_type = item_type

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[Any]:
        items = value.split(",") if isinstance(value, str) else value
        return sorted({self._item_type.convert(item, param, ctx) for item in items})


def _make_option(name: str, value_type: Any, default: Any, help_text: str) -> Decorator:
    return click.option(name, type=value_type, default=default, show_default=True, help=help_text)


def _make_integer_option(
    name: str, default: int | str, help_text: str, minimum: int = 1, maximum: int | None = None
) -> Decorator:
    """Create an integer option or, if `default` is a string, a comma-separated list of integers."""
    value_type = click.IntRange(minimum, maximum)
    return _make_option(
        name, _CommaSeparatedList(value_type) if isinstance(default, str) else value_type, default, help_text
    )


def _run_experiment(name: str, output_directory: Path, settings: dict[str, Any]) -> None:
    import_optional("matplotlib", "plots")  # Check dependencies and output paths before the long computation.
    csv_path = str(output_directory / f"{name}.csv")
    png_path = str(output_directory / f"{name}.png")
    output_directory.mkdir(parents=True, exist_ok=True)
    for path in (csv_path, png_path):
        validate_output_path(path, settings.get("data"))
    if "data" in settings:
        data, target, group, reader = (settings.pop(key) for key in ("data", "target", "group", "reader"))
        if (data is None) != (target is None):
            raise click.UsageError("--data and --target go together.")
        if data is None and group is not None:
            raise click.UsageError("--group needs --data.")
        if data is not None:
            settings["table"] = reader.read(data, target, group)
    results = workflows.run_experiment(name, monitor=create_monitor(), **settings)
    header, columns = results.to_columns()
    write_csv(csv_path, header, [columns])
    with open_output(png_path) as file:
        results.plot().savefig(file, format="png", dpi=110)
    click.echo(to_printable(f"Wrote {csv_path} and {png_path}"))


@click.group(subcommand_metavar="NAME --output DIR [OPTIONS]")
def experiment() -> None:
    """Run an experiment on the paper's claims, or on your own table.

    Each writes NAME.csv and NAME.png. A LIST is a comma-separated list of numbers.
    """


def _register_experiment(name: str, repeats: int, rows: int | None = None) -> Callable[[Command], click.Command]:
    """Register a command from a function that only declares options and help. `rows` adds the table options."""
    directory_type = click.Path(file_okay=False, writable=True, path_type=Path)
    shared_options = [
        click.option(
            "--output", "-o", type=directory_type, required=True, help="The output directory for the CSV and PNG files."
        ),
        _make_integer_option("--repeats", repeats, "Independent runs per point."),
        _make_integer_option("--seed", 0, "The random seed.", minimum=0),
    ]
    if rows is not None:
        shared_options += [
            click.option("--data", type=DATA_PATH, help="The input table.  [default: a small example]"),
            click.option("--target", metavar="COLUMN", help="The label column."),
            click.option("--group", metavar="COLUMN", help="A column that identifies related rows."),
            _make_integer_option("--rows", rows, "The maximum number of rows that a repeat draws from the table."),
            training_file_options,
        ]

    def decorate(declaration: Command) -> click.Command:
        @wraps(declaration)
        def run_command(output: Path, **settings: Any) -> None:
            _run_experiment(name, output, settings)

        command: Command = run_command
        for option in reversed(shared_options):
            command = option(command)
        return experiment.command(name)(command)

    return decorate


@_register_experiment("lower-bound", repeats=10)
@_make_integer_option(
    "--sizes", "64,256,1024,4096", "Sample sizes m, each at least a quarter of --points.", maximum=10**7
)
@_make_integer_option("--points", 256, "The number of points, u.", minimum=128)
@_make_option("--gamma", _GAMMA_RANGE, 0.03, "The weak learner's advantage.")
@_make_integer_option("--hypotheses", 1024, "The size of H.")
@_make_integer_option("--voters", 9, "Voters of the optimal learner and of the bootstraps.")
def lower_bound() -> None:
    """Error on Appendix B's hard instance, and its lower bound."""


@_register_experiment("capacity", repeats=5)
@_make_option("--gammas", _CommaSeparatedList(_GAMMA_RANGE), "0.05,0.07,0.1,0.14,0.2", "The weak learner's advantages.")
@_make_integer_option("--hypotheses", "64,256,1024", "Sizes of H.")
def capacity() -> None:
    """Weak-learning capacity of a random class on random labels."""


@_register_experiment("adversary", repeats=5)
@_make_integer_option("--points", "64,256,1024,4096", "Numbers of points, u.")
@_make_option("--gamma", _GAMMA_RANGE, 0.05, "The weak learner's advantage.")
@_make_integer_option("--unseen", 8, "The number r of unsampled points that the adversary targets.")
@_make_integer_option("--hypotheses", 4096, "The size of H.", minimum=2)
@_make_integer_option("--voters", 9, "Voters of the optimal learner and of the bootstraps; odd.")
@click.option("--anchor/--no-anchor", default=True, help="Whether H includes one low-error hypothesis.")
def adversary() -> None:
    """AdaBoost's extra logarithm, under an adversarial weak learner."""


@_register_experiment("voters", repeats=5, rows=20_000)
@_make_integer_option("--voters", "3,5,9,15,29", "Numbers of voters.")
@_make_integer_option("--rounds", 300, "Stumps in each voter.")
def voters() -> None:
    """Test error by number of voters and sampling scheme."""


@_register_experiment("learning-curve", repeats=5, rows=10_000)
@_make_integer_option("--steps", 6, "The number of training sizes, each twice the previous.", minimum=2)
@delta_option
def learning_curve() -> None:
    """Error, certificate, log loss and AUC against labels."""


@_register_experiment("labelling", repeats=3, rows=10_000)
@_make_integer_option("--budget", 500, "The total number of labels.", minimum=5)
@_make_integer_option("--batch", 50, "The batch size.", minimum=5)
@delta_option
def labelling() -> None:
    """Error against labels, for queried and for random rows."""


@_register_experiment("sparsify", repeats=5, rows=10_000)
@_make_integer_option("--draws", "36,100,256,576,1024", "Values of t for the lemmas.", minimum=36, maximum=10**5)
@_make_integer_option("--samples", 4000, "Sparse voters drawn for each probability.", maximum=10**6)
@_make_integer_option("--rounds", 255, "Trees in each voter of the model to compress.", minimum=2)
def sparsify() -> None:
    """Appendix C's lemmas, and accuracy under compression."""
