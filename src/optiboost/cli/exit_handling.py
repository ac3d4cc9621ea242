"""Exit handling: a one-line message for an expected error, and no output for a signal or a broken pipe."""

import signal
import sys
import warnings
from collections.abc import Callable
from types import FrameType
from typing import NoReturn

import click

from optiboost.cli.messages import print_diagnostic
from optiboost.cli.streams import flush_or_close_stdout, replace_closed_streams
from optiboost.runtime.printable import to_printable

_TERMINATION_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def _format_error(error: Exception) -> str:
    if isinstance(error, click.UsageError) and error.ctx is not None:
        return f"{error.format_message()} See '{error.ctx.command_path} --help'."
    if isinstance(error, click.ClickException):
        return error.format_message()
    if isinstance(error, MemoryError):
        return "there is not enough memory; use fewer rows, columns, voters or jobs"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def _run_command(command: Callable[[], object], signals_received: list[int]) -> int:
    try:
        command()
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except BrokenPipeError:
        return 1
    except BaseException as error:
        if signals_received:  # Numba wraps KeyboardInterrupt in another exception type.
            return 128 + signals_received[0]
        if not isinstance(error, click.ClickException | ValueError | ImportError | OSError | MemoryError):
            raise
        click.echo(f"Error: {to_printable(' '.join(_format_error(error).splitlines()))}", err=True)
        return getattr(error, "exit_code", 1)
    return 0


def run_and_exit(command: Callable[[], object]) -> NoReturn:
    """Call `command` and exit with its exit code. User and system errors become one line on standard error.

    A termination signal raises KeyboardInterrupt, so that temporary copies of the user's data are removed.
    """
    signals_received: list[int] = []

    def handle_signal(signal_number: int, frame: FrameType | None) -> None:
        signals_received.append(signal_number)
        # A closing terminal sends SIGHUP twice, and the second must not interrupt the cleanup.
        if signal_number == signal.SIGINT or len(signals_received) == 1:
            raise KeyboardInterrupt

    replace_closed_streams()
    handled_signals = [
        signal_number for signal_number in _TERMINATION_SIGNALS if signal.getsignal(signal_number) != signal.SIG_IGN
    ]
    previous_handlers = {
        signal_number: signal.signal(signal_number, handle_signal) for signal_number in handled_signals
    }
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print_diagnostic(str(message))
            exit_code = _run_command(command, signals_received)
        flush_or_close_stdout()
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
    sys.exit(exit_code)
