"""Tests of the HTML report."""

import base64
import html
import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from command_line import FAST_OPTIONS, make_customers, run_cli, save_csv, train_model_file
from scipy.stats import binomtest
from sklearn.datasets import make_moons

import optiboost
import optiboost.workflows
from optiboost import AdaBoostClassifier, OptimalBoostClassifier, Tree
from optiboost.estimators.base import copy_with_evidence, get_evidence


def run_report(*arguments):
    result = run_cli("report", *arguments, "-o", "-")
    assert result.exit_code == 0, result.stderr
    return result.stdout


def extract_charts(page):
    matches = re.findall(r'alt="(.*?)" src="data:image/svg\+xml;base64,(.*?)"', page)
    return {title: ElementTree.fromstring(base64.b64decode(image)) for title, image in matches}


def extract_summary(page):
    return html.unescape(re.search(r'<div class="summary">(.*?)</div>', page, re.DOTALL)[1])


def test_importances_on_test_data_are_not_biased_to_high_cardinality(tmp_path):
    rng = np.random.default_rng(0)
    flag, noise = rng.integers(2, size=800), rng.random(800)
    table = pd.DataFrame({"flag": flag, "noise": noise, "left": flag ^ (rng.random(800) < 0.3)})
    path = train_model_file(table[:600], tmp_path, "--max-depth", "12")
    importance_chart = extract_charts(run_report(path, save_csv(table[600:], tmp_path / "test.csv")))[
        "Feature importances"
    ]
    labels_bottom_to_top = [text for text in importance_chart.itertext() if text in ("flag", "noise")]
    assert labels_bottom_to_top == ["noise", "flag"]


@pytest.mark.parametrize("labels", [("<b>no</b>", '"><i>$yes$'), ("<b>no</b>", '"><i>$yes$', "_$\\x$")])
def test_report_is_self_contained_and_escapes_names(tmp_path, labels):
    name = "<script>$\\x$ &\x07"
    path = train_model_file(make_customers(200, 0, labels).rename(columns={"plan": name}), tmp_path)
    test_path = save_csv(make_customers(90, 1, labels).rename(columns={"plan": name}), tmp_path / "test.csv")
    assert run_cli("report", path, test_path, "-o", tmp_path / "page").exit_code == 0
    page = (tmp_path / "page").read_text("utf-8")
    assert "&lt;b&gt;no&lt;/b&gt;" in page
    assert not re.search("<script|<b>|<i>|https?:", page)
    assert re.search(r"Error +(\S+)", run_cli("evaluate", path, test_path).stdout)[1] in extract_summary(page)
    charts = extract_charts(page)
    assert list(charts) == [
        "ROC curve",
        "Precision and recall",
        "Calibration",
        "Feature importances",
        "Edges by round",
        "Margin distribution",
        "Margins by round",
    ]
    assert "<script>$\\x$ &\\x07" in charts["Feature importances"].itertext()
    if len(labels) > 2:
        assert set(labels) <= set(charts["ROC curve"].itertext())


def make_imbalanced_table(n_rows, seed):
    """About 5% of the rows have the label `bought`, which sorts first. Its probability is always below 0.5."""
    rng = np.random.default_rng(seed)
    interest = rng.random(n_rows)
    return pd.DataFrame({"interest": interest, "left": np.where(rng.random(n_rows) < interest**5 / 3, "bought", "no")})


def test_report_without_data_shows_training_metrics(tmp_path):
    data = save_csv(make_imbalanced_table(2000, 0), tmp_path / "train.csv")
    results = json.loads(run_cli("train", data, "-t", "left", "-o", tmp_path / "m", "--json", *FAST_OPTIONS).stdout)
    page = run_report(tmp_path / "m")
    summary = extract_summary(page)
    assert f"wrong on {results['left_out_error']:.1%}" in summary
    n_bought, n_others = (results["by_class"][label]["rows"] for label in ("bought", "no"))
    assert f'Always answering "no" would be wrong on {n_bought / (n_bought + n_others):.1%}' in summary
    assert 'help to find the "bought" rows' in summary
    assert "would tighten it" in summary
    assert "fewer mistakes" not in summary
    assert "at most" not in summary
    assert f"{results['average_precision']:.4f}" in page
    assert list(extract_charts(page)) == [
        "ROC curve",
        "Precision and recall",
        "Calibration",
        "Feature importances",
        "Edges by round",
    ]
    assert "--positive bought" in page
    assert "--positive no" in run_report(tmp_path / "m", "--positive", "no")

    training_rows_page = run_report(tmp_path / "m", data)
    assert extract_summary(training_rows_page) == summary
    assert "would bias the metrics" in training_rows_page


def test_summary_claims_no_improvement_on_random_labels(tmp_path):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame({"x": rng.random(1200), "left": rng.choice(["no", "yes"], 1200)})
    summary = extract_summary(
        run_report(train_model_file(noise[:600], tmp_path), save_csv(noise[600:], tmp_path / "test.csv"))
    )
    assert "do not pick out" in summary
    assert "fewer mistakes" not in summary


@pytest.mark.parametrize(("sampling", "min_weight"), [("hanneke", 1), ("hanneke", 0), ("bootstrap", 1)])
def test_report_of_python_model_shows_certificate_or_reason(tmp_path, sampling, min_weight):
    X, y = make_moons(1000, noise=0.1, random_state=0)
    model = OptimalBoostClassifier(Tree(4), 3, sampling=sampling, n_estimators=5, class_weight="balanced")
    model.set_params(random_state=0).fit(X, y, np.append(min_weight, np.ones(999))).save(tmp_path / "m")
    page = html.unescape(run_report(tmp_path / "m"))
    certificate = model.certificate()
    assert (certificate.basis if certificate.bound is None else str(certificate)) in extract_summary(page)
    assert certificate.basis in page
    assert ("by their weights" in page) == (not np.isnan(getattr(model, "oob_score_", np.nan)))


def test_compressed_model_ignores_stored_metrics(tmp_path):
    frame = make_customers(300, 0)
    loaded = optiboost.load(train_model_file(frame, tmp_path))
    loaded.compress(frame[["months", "plan"]], n_estimators=1).save(tmp_path / "small")
    page = run_report(tmp_path / "small")
    assert "no stored metrics" in extract_summary(page)
    assert "ROC curve" not in page


def test_single_class_data_has_no_curves(tmp_path):
    test_path = save_csv(make_customers(200, 1).query("left == 'no'"), tmp_path / "test.csv")
    page = run_report(train_model_file(make_customers(200, 0), tmp_path), test_path)
    assert "too few of one class" in extract_summary(page)
    assert "ROC curve" not in page


@pytest.mark.parametrize("is_valid_progress", [True, False])
def test_report_shows_labelling_progress(tmp_path, is_valid_progress):
    first_run = {"labels": 10, "checks": 0, "error": None, "low": None, "high": None, "bound": None}
    last_run = {
        "labels": 400,
        "checks": 80,
        "wrong": 4,
        "blank": 0,
        "error": 0.05,
        "low": 0.014,
        "high": 0.123,
        "bound": 0.2,
    }
    progress = [first_run, last_run] if is_valid_progress else "something else"
    labelling_metadata = {"delta": 0.05, "basis": "provided that x", "trend": "It helped.", "progress": progress}
    model = AdaBoostClassifier().fit([[0], [1]], [0, 1])
    if is_valid_progress:
        certificate = optiboost.Certificate(0.2, 0.05, "provided that x")
        model = copy_with_evidence(model, replace(get_evidence(model), validation=certificate))
    model.save(tmp_path / "m", metadata={"labelling": labelling_metadata})
    page = run_report(tmp_path / "m")
    assert ("Error by number of labels" in extract_charts(page)) == is_valid_progress
    for text in ("5.0% of the 80 rows", "between 1.4% and 12.3%", "at most 20%"):
        assert (text in extract_summary(page)) == is_valid_progress
    if is_valid_progress:  # The stored bound holds for delta=0.05, and so not for 0.01.
        summary = extract_summary(optiboost.workflows.build_report(tmp_path / "m", delta=0.01))
        low, high = binomtest(4, 80).proportion_ci(0.99)
        assert f"between {low:.2%} and {high:.1%}, with 99% confidence" in summary
        assert "at most 20%" not in summary
    model.save(tmp_path / "m", metadata={"labelling": labelling_metadata | {"baseline_error": 0.15}})
    summary = extract_summary(run_report(tmp_path / "m"))
    assert ("would be wrong on 15.0%" in summary) == is_valid_progress
    assert "at most" not in summary
