"""Tests of the `--text-model` command-line option."""

import pandas as pd
from command_line import run_cli, save_csv
from embedding_models import write_embedding_model
from sentences import make_ticket_dataset

import optiboost
from optiboost.text import embeddings


def test_text_model_option_locates_moved_model(tmp_path, monkeypatch):
    monkeypatch.setattr(embeddings, "_ENCODER_CACHE", {})
    monkeypatch.chdir(tmp_path)
    write_embedding_model(tmp_path / "embedder")
    X, y = make_ticket_dataset(150)
    save_csv(pd.DataFrame(X).assign(topic=y), "tickets.csv")
    options = ("--learner", "linear", "--text-model", "embedder", "--jobs", 1)
    assert run_cli("train", "tickets.csv", "-t", "topic", "-o", "m", *options).exit_code == 0
    expected = optiboost.load("m").predict(X).tolist()

    (tmp_path / "embedder").rename("moved")
    for command in (("predict",), ("evaluate", "--allow-training-rows"), ("report", "-o", "page.html")):
        embeddings._ENCODER_CACHE.clear()
        assert "embedder" in run_cli(*command, "m", "tickets.csv").stderr
        assert run_cli(*command, "m", "tickets.csv", "--text-model", "moved").exit_code == 0
    assert [row["prediction"] for row in run_cli("predict", "m", "tickets.csv").rows] == expected
