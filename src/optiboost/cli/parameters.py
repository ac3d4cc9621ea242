"""Command-line options for the estimator's parameters. An omitted option keeps the estimator's default."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

import optiboost
from optiboost.cli.options import Command, NonNanFloatRange, jobs_option
from optiboost.learners.registry import LEARNERS, get_learner_class
from optiboost.runtime.optional_dependencies import import_optional

if TYPE_CHECKING:
    from optiboost.learners.base import Learner

_LEARNER_BY_OPTION = {entry.cli_name: name for name, entry in LEARNERS.items() if entry.cli_name}


class _NumberOrKeyword(click.ParamType):
    """A number, or one of several keywords such as "auto"."""

    name = "number"

    def __init__(self, number_type: click.ParamType, *keywords: str) -> None:
        self._number_type = number_type
        self._keywords = keywords

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value if value in self._keywords else self._number_type.convert(value, param, ctx)


_OPTIONS = [
    click.option("--seed", "random_state", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N",
                 help="The random seed.  [default: 0]"),
    click.option("--learner", type=click.Choice(list(_LEARNER_BY_OPTION)), multiple=True,
                 help="The weak learner; repeat to mix several.  [default: a tuned mixture]"),
    click.option("--max-depth", type=click.IntRange(1), metavar="N", help="The depth of --learner tree."),
    click.option("--voters", "n_voters", type=_NumberOrKeyword(click.IntRange(1), "all", "auto"),
                 metavar="N|all", help="The number of voters, each trained on a sub-sample."),
    click.option("--rounds", "n_estimators", type=_NumberOrKeyword(click.IntRange(1), "auto"),
                 metavar="N", help="The maximum number of boosting rounds per voter."),
    click.option("--sampling", type=click.Choice(["hanneke", "partition", "bootstrap"]),
                 help="The voters' sub-sampling scheme.  [default: hanneke]"),
    click.option("--gamma", type=NonNanFloatRange(0, 0.5, min_open=True, max_open=True), metavar="G",
                 help="Stop each voter once its margins reach G/2."),
    click.option("--nu", type=_NumberOrKeyword(NonNanFloatRange(0, 1, min_open=True, max_open=True), "auto"),
                 metavar="V", help="The gap between the minimum edge and the target margin."),
    click.option("--step", type=click.Choice(["star", "adaboost"]), help="The step rule.  [default: star]"),
    click.option("--weight-cap", type=_NumberOrKeyword(NonNanFloatRange(1), "none", "auto"), metavar="C|none",
                 help="Cap each row's weight at C times its initial weight."),
    click.option("--class-weight", type=click.Choice(["balanced"]), help="Give every class the same weight."),
    click.option("--independent-rows", is_flag=True,
                 help="Treat the rows as independent, even if many are equal or share a value."),
    click.option("--text-model", metavar="NAME",
                 help="A sentence-embedding model for free text: its hub name or its directory."),
    jobs_option,
    click.option("--scheduler", metavar="ADDRESS", help="Train on the Dask cluster with this scheduler."),
]  # fmt: skip


def add_estimator_options(command: Command) -> Command:
    """Add the options that `create_estimator` accepts to `command`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def _create_learner(option: str, max_depth: int | None) -> Learner:
    parameters = {"max_depth": max_depth} if option == "tree" and max_depth else {}
    return get_learner_class(_LEARNER_BY_OPTION[option])(**parameters)


@contextmanager
def create_estimator(
    learner: tuple[str, ...], max_depth: int | None, scheduler: str | None, **option_values: Any
) -> Iterator[optiboost.OptimalBoostClassifier]:
    """Build the estimator that the options describe.

    Parameters
    ----------
    learner : tuple of str
        The values of `--learner`.
    max_depth : int or None
    scheduler : str or None
        The address of a Dask cluster, which stays connected until the block ends.
    **option_values
        Parameters of `OptimalBoostClassifier`. None keeps the default.

    Yields
    ------
    OptimalBoostClassifier or DaskOptimalBoostClassifier
    """
    parameters = {name: value for name, value in option_values.items() if value is not None}
    if parameters.get("weight_cap") == "none":
        parameters["weight_cap"] = None
    if learner:
        learners = [_create_learner(option, max_depth) for option in learner]
        parameters["estimator"] = learners if len(learners) > 1 else learners[0]
    if scheduler is None:
        yield optiboost.OptimalBoostClassifier(**parameters)
        return
    distributed = import_optional("distributed", "dask")
    from optiboost.dask import DaskOptimalBoostClassifier

    with distributed.Client(scheduler, set_as_default=False) as client:
        yield DaskOptimalBoostClassifier(client=client, **parameters)
