"""The experiments of `optiboost experiment`, by name."""

from importlib import import_module
from typing import Any

from optiboost.data.errors import format_count
from optiboost.runtime.validation import validate_parameter
from optiboost.tables import TrainingTable
from optiboost.theory.experiments.labelled_table import LabelledTable, load_example_table
from optiboost.theory.experiments.results import Results
from optiboost.workflows.inputs import DEFAULT_MONITOR, Monitor

_SYNTHETIC_EXPERIMENTS = ("lower-bound", "capacity", "adversary")
_TABLE_EXPERIMENTS = ("voters", "learning-curve", "labelling", "sparsify")


def _prepare_table(training_table: TrainingTable | None, max_rows: int, monitor: Monitor) -> LabelledTable:
    if training_table is None:
        monitor.log_diagnostic("no --data was given, so this uses scikit-learn's breast cancer table")
        table = load_example_table()
    elif training_table.groups is None:
        table, causes = LabelledTable(training_table.columns, training_table.labels).infer_groups()
        for cause in causes:
            monitor.log_diagnostic(f"related rows stay on one side of each split, since {cause}")
    elif n_missing := training_table.groups.tolist().count(None):
        raise ValueError(
            f"the column of --group has no value in {format_count(n_missing, 'labelled row')}; "
            "assign a unique value to each row that belongs to no group"
        )
    else:
        table = LabelledTable(training_table.columns, training_table.labels, training_table.groups)
    if len(table) > max_rows:
        monitor.log_diagnostic(
            f"each repeat draws {max_rows:,} of the {len(table):,} rows; increase --rows to use more"
        )
    return table


def run_experiment(
    name: str, table: TrainingTable | None = None, *, monitor: Monitor = DEFAULT_MONITOR, **settings: Any
) -> Results:
    """Run one of the experiments of `optiboost experiment`.

    Parameters
    ----------
    name : str
        The name of the subcommand, such as "learning-curve".
    table : TrainingTable, optional
        The result of `read_training`, for an experiment that takes `--data`. Its groups, or else the rows that
        look related, stay on one side of each split. The default is a small example.
    monitor : Monitor, optional
        Callbacks for diagnostics.
    **settings
        The value of each other option of the subcommand, including `repeats` and `seed`.

    Returns
    -------
    Results
        Its `rows` holds one dict per measurement, and its `plot()` returns a matplotlib figure.

    Examples
    --------
    >>> results = run_experiment("capacity", gammas=[0.2], hypotheses=[16], repeats=2, seed=0)
    >>> len(results.rows)
    2
    """
    validate_parameter("name", name, *_SYNTHETIC_EXPERIMENTS, *_TABLE_EXPERIMENTS)
    if name in _TABLE_EXPERIMENTS:
        validate_parameter("rows", settings.get("rows"), minimum=1)
        settings["table"] = _prepare_table(table, settings["rows"], monitor)
    elif table is not None:
        raise ValueError(f"the experiment {name!r} generates its own data, so table must be None")
    return import_module(f"optiboost.theory.experiments.{name.replace('-', '_')}").run_experiment(**settings)
