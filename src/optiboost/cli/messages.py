"""Diagnostics and progress bars. They go to standard error, so that results can be piped."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from optiboost import workflows
from optiboost.runtime.printable import to_printable


def print_diagnostic(message: str) -> None:
    """Print `message` as one line with the prefix `Note:`, escaping control characters."""
    click.echo(f"Note: {to_printable(message)}", err=True)


@contextmanager
def _show_row_progress(title: str) -> Iterator[Callable[[int], object]]:
    """Show a row counter on a terminal after a two-second delay. Yield a function that increments it by n rows."""
    from tqdm import tqdm

    with tqdm(desc=title, unit=" rows", unit_scale=True, delay=2, leave=False, disable=None) as progress_bar:
        yield progress_bar.update


def create_monitor() -> workflows.Monitor:
    """Return the callbacks that print a workflow's diagnostics and progress."""
    return workflows.Monitor(print_diagnostic, _show_row_progress)
