"""Command output. An output path is validated before the command runs, and replaced atomically on success."""

import codecs
import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import click

from optiboost.cli.messages import print_diagnostic
from optiboost.runtime.atomic_write import is_stream, open_atomic


def _is_same_file(path: Path, input_path: str) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()) if input_path == "-" else os.stat(input_path))
    except OSError:
        return False


def validate_output_path(output: str, *input_paths: str | None, option: str = "--output") -> None:
    """Reject an `output` that is not writable or is one of `input_paths`. "-" denotes a standard stream."""
    path = Path(output).resolve()
    if output != "-" and (path.is_dir() or output.endswith(("/", os.sep))):
        problem = "is a directory; specify a file"
    elif output == "-":
        return
    elif path.is_file() and any(input_path and _is_same_file(path, input_path) for input_path in input_paths):
        problem = "is also an input, which would be overwritten; choose another name"
    elif is_stream(output):
        return
    elif not path.parent.is_dir():
        problem = "is in a directory that does not exist"
    elif not os.access(path.parent, os.W_OK | os.X_OK) or (path.exists() and not os.access(path, os.W_OK)):
        problem = "is not writable"
    else:
        return
    raise click.ClickException(f"{option} {output!r} {problem}")


@contextmanager
def open_output(output: str) -> Iterator[BinaryIO]:
    """Open a path, or "-" for standard output, for binary writing. A file is replaced only if the block succeeds."""
    if output == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with open_atomic(output) as file:
            yield file


def write_csv(output: str, header: Sequence[str], chunks: Iterable[Sequence[Any]], no_escape: bool = False) -> None:
    """Write chunks of columns as UTF-8 CSV. Unless `no_escape`, escape cells that a spreadsheet would evaluate."""
    from optiboost.tables import CsvWriter

    with open_output(output) as file:
        text_stream: Any = codecs.getwriter("utf-8")(file)
        writer = CsvWriter(text_stream, header, escape_formulas=not no_escape, note=print_diagnostic)
        for columns in chunks:
            writer.write(columns)


def print_json(results: dict[str, Any]) -> None:
    """Print `results`, which must not contain NaN or infinity, as JSON."""
    click.echo(json.dumps(results, indent=2, allow_nan=False))


def print_lines(lines: Sequence[str]) -> None:
    """Print lines, escaping the characters that the terminal's encoding cannot represent."""
    encoding = sys.stdout.encoding
    click.echo("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding))
