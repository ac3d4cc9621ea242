"""The manual's examples run, top to bottom within each page. `make docs` runs the gallery and checks the links."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from optional_dependencies import import_onnxruntime

from optiboost.cli import optiboost as command_group

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def extract_code_blocks(page, language):
    """Return the code of each `language` block, padded so that a traceback has the page's line numbers."""
    text = page.read_text("utf-8")
    matches = re.finditer(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in matches]


def find_documented_outputs(page, language):
    """Return the `text` blocks that directly follow a block of `language`, and comment lines below a `print` call."""
    text = page.read_text("utf-8")
    output_blocks = re.findall(rf"^```{language}\n(?:(?!```).*\n)*```\n\n```text\n((?:(?!```).*\n)*)```", text, re.M)
    return output_blocks + re.findall(
        r"^print\(.*\n# (.*\n)", "".join(extract_code_blocks(page, language)), re.MULTILINE
    )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_code_blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(page, tmp_path, monkeypatch, capsys):
    if "import onnxruntime" in page.read_text("utf-8"):
        import_onnxruntime()
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for code in extract_code_blocks(page, "python"):
        exec(compile(code, str(page), "exec"), namespace)
    output = capsys.readouterr().out
    for expected in find_documented_outputs(page, "python"):
        assert expected in output


def test_documented_outputs_are_found():
    assert all(find_documented_outputs(ROOT / name, "python") for name in ("README.md", "docs/columns.md"))
    assert find_documented_outputs(ROOT / "docs" / "spreadsheet.md", "sh")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_code_blocks(page, "sh")], ids=lambda page: page.name
)
def test_shell_examples_use_existing_commands_and_options(page):
    """This also covers the examples that cannot run here, because they need a cluster, a download or user input."""
    script = "".join(extract_code_blocks(page, "sh")).replace("\\\n", " ")
    for line in re.findall(r"^optiboost (\w[^|>\n]*)", script, re.MULTILINE):
        name, *arguments = shlex.split(line, comments=True)
        command = command_group.commands[name]
        command.make_parser(click.Context(command)).parse_args(arguments)  # Raises UsageError.


@pytest.mark.skipif(os.name != "posix", reason="needs sh")
@pytest.mark.parametrize("name", ["spreadsheet.md", "command-line.md"])
@pytest.mark.slow
def test_shell_examples_run(name, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    script = 'python() { "$PYTHON" "$@"; }\noptiboost() { python -m optiboost "$@"; }\n'
    script += "".join(extract_code_blocks(ROOT / "docs" / name, "sh"))
    environment = os.environ | {"PYTHON": sys.executable}
    process = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert "Error:" not in process.stderr  # A pipe hides its first command's status.
    for expected in find_documented_outputs(ROOT / "docs" / name, "sh"):
        assert expected in process.stdout
    assert (tmp_path / "predictions.csv").read_text().startswith("customer,prediction,probability_no,probability_yes")
    assert all((tmp_path / output).stat().st_size for output in ("reasons.csv", "churn.html"))


def test_demo_prints_nontrivial_bound():
    output = subprocess.run([sys.executable, ROOT / "examples" / "demo.py"], capture_output=True, text=True, check=True)
    (bound,) = re.findall(r"at most ([\d.]+)%", output.stdout)
    (error,) = re.findall(r"The error is ([\d.]+)%", output.stdout)
    assert float(error) < float(bound) < 10


def test_cited_source_paths_exist():
    cited_paths = set(re.findall(r"`((?:\w+/)+(?:\w+\.py)?)`", "".join(page.read_text("utf-8") for page in PAGES)))
    existing_paths = [
        path for directory in ("src", "tests", "benchmarks", "docs") for path in (ROOT / directory).glob("**")
    ]
    assert cited_paths
    for cited_path in cited_paths:
        assert any(path.match(cited_path) for path in existing_paths), cited_path
