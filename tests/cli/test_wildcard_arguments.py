"""Arguments reach the commands as typed, also on Windows."""

import os
import sys
from types import SimpleNamespace

import click
import pytest

from optiboost import cli


def test_wildcards_are_not_expanded_on_windows(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m").touch()
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(cli, "gc", SimpleNamespace(set_threshold=int, freeze=int))
    monkeypatch.setattr(sys, "argv", ["optiboost", "?"])
    with pytest.raises(SystemExit):
        cli.main()
    assert "No such command '?'" in capsys.readouterr().err
