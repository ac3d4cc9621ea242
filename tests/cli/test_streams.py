"""Tests of commands with redirected, closed or full streams, and of terminal hangup."""

import os
import signal
import subprocess
import sys

import pytest
from command_line import make_customers, save_csv, train_model_file

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs sh, signals and /dev/full")


@pytest.fixture(scope="module")
def working_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("streams")
    train_model_file(make_customers(100, 0), directory)
    save_csv(make_customers(5, 1).drop(columns=["name", "left"]), directory / "new.csv")
    return directory


def run_shell(command_line, directory, **environment):
    script = f'optiboost() {{ "$PYTHON" -m optiboost "$@"; }}; {command_line}'
    environment = os.environ | {"PYTHON": sys.executable, "PYTHONUNBUFFERED": ""} | environment
    return subprocess.run(["sh", "-c", script], cwd=directory, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("output", ["/dev/stdout >> log", "/dev/fd/3 3>> log"])
def test_output_appends_to_redirected_descriptor(working_directory, output):
    (working_directory / "log").write_text("earlier\n")
    assert run_shell(f"optiboost predict m new.csv -o {output}", working_directory).returncode == 0
    existing_line, header, *rows = (working_directory / "log").read_text().splitlines()
    assert (existing_line, header.split(",")[0], len(rows)) == ("earlier", "prediction", 5)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict m - <&-", "standard input: it is closed"),
        ("predict m new.csv >&-", "standard output: it is closed"),
        ("--version >&-", "standard output: it is closed"),
        ("predict m new.csv -o /dev/stdout >&-", "Bad file descriptor"),
        ("predict m new.csv > /dev/full", "No space left"),
        ("predict m new.csv -o /dev/full", "/dev/full: No space left"),
        ("predict m new.csv -o /dev/stdout >> new.csv", "is also an input"),
    ],
)
def test_unusable_stream_prints_one_line_error(working_directory, line, message):
    completed = run_shell(f"optiboost {line}", working_directory)
    (error,) = completed.stderr.splitlines()
    assert message in error
    assert completed.returncode == 1


def test_unused_closed_streams_are_ignored(working_directory):
    assert run_shell("optiboost predict m new.csv -o out.csv <&- >&- 2>&-", working_directory).returncode == 0
    assert len((working_directory / "out.csv").read_text().splitlines()) == 6


def test_error_names_full_temporary_directory(working_directory, tmp_path):
    save_csv(make_customers(20_000, 2), working_directory / "large.csv")
    completed = run_shell(
        "ulimit -f 16; cat large.csv | optiboost train - -t left -o x", working_directory, TMPDIR=str(tmp_path)
    )
    (error,) = completed.stderr.splitlines()
    assert f"the temporary directory {tmp_path} has no space" in error
    assert "standard input" not in error
    assert not list(tmp_path.iterdir())


def test_sighup_removes_temporary_files(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-m", "optiboost", "train", "-", "-t", "y"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # nohup ignores it.
    ) as process:
        process.stdin.write(b"1,a\n" * 2**19)  # Exceeds the pipe buffer, so it returns only once the command reads.
        process.stdin.flush()
        assert list(tmp_path.iterdir())
        process.send_signal(signal.SIGHUP)
        _, stderr = process.communicate()
    assert (stderr.strip(), process.returncode) == (b"", 128 + signal.SIGHUP)
    assert not list(tmp_path.iterdir())
