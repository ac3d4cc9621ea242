"""The command line. Commands import NumPy and other heavy modules lazily, so that --help is fast."""

import atexit
import gc
from collections.abc import Sequence

import click

from optiboost import __version__
from optiboost.cli.commands.evaluate import evaluate
from optiboost.cli.commands.experiment import experiment
from optiboost.cli.commands.explain import explain
from optiboost.cli.commands.export import export
from optiboost.cli.commands.label import label
from optiboost.cli.commands.migrate import migrate
from optiboost.cli.commands.predict import predict
from optiboost.cli.commands.report import report
from optiboost.cli.commands.train import train
from optiboost.cli.exit_handling import run_and_exit


@click.group(
    commands=[train, label, predict, evaluate, explain, report, export, migrate, experiment],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="optiboost")
def optiboost() -> None:
    """Train classifiers on tables, and label their rows. Inputs include CSV, JSON Lines, RIS, Parquet and xlsx.

    \b
    Examples:
      optiboost train customers.csv --target churned --output churn.model
      optiboost predict churn.model new.csv --id customer > predictions.csv
      optiboost evaluate churn.model test.csv
      optiboost label tickets.csv --target urgent --labels labels.csv
      optiboost train --help
    """


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:  # Running as a standalone process: garbage collection of imported objects is overhead.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    # On Windows, click would expand wildcards in every argument, such as the ? of --missing ?.
    run_and_exit(
        lambda: optiboost.main(arguments, prog_name="optiboost", standalone_mode=False, windows_expand_args=False)
    )
