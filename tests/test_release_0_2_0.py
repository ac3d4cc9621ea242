"""Files written by release 0.2.0 load and give the same outputs. These tests use only public interfaces."""

import importlib.util
import json
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import optiboost

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures" / "release_0_2_0"
EXPECTED = json.loads((FIXTURE_DIRECTORY / "expected_outputs.json").read_text("utf-8"))
MODEL_FILE_NAMES = [name for name in EXPECTED["models"] if name.endswith(".model")]
# Every sampling plan and weak learner, since the stored fingerprint depends on both.
WARM_START_FILE_NAMES = [
    "default.model",
    "default_binary.model",
    "default.pickle",
    "grouped.model",
    "grouped.joblib",
    "duplicates.model",
    "weighted.model",
    "bootstrap.model",
    "sparse.model",
    "stump.model",
    "tree_text.model",
    "linear.model",
    "random_features.model",
    "finite.model",
    "custom_learner.pickle",
    "sklearn_learner.joblib",
]
PRINTED_BOUNDS = {"train_unlabelled.model": "49.26%", "label.model": "100%"}

# Some pickles contain scikit-learn estimators, which warn under any other version of scikit-learn.
pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning", "ignore:.*stores no summary:optiboost.DriftWarning"
)


@pytest.fixture(scope="module")
def support():
    """The fixtures' support module, imported under the name that the pickles refer to."""
    name = "release_0_2_0_support"
    spec = importlib.util.spec_from_file_location(name, FIXTURE_DIRECTORY / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setitem(sys.modules, name, module)
        spec.loader.exec_module(module)
        yield module


@pytest.fixture(scope="module")
def train_datasets(support):
    return support.read_datasets("train")


@pytest.fixture(scope="module")
def holdout_datasets(support):
    return support.read_datasets("test")


def assert_matches(actual, expected, key_path="outputs"):
    """Compare JSON values. `actual` may have additional keys, and floats may differ by rounding between CPUs."""
    if isinstance(expected, dict):
        assert isinstance(actual, dict), f"{key_path}: {actual!r}"
        for key, value in expected.items():
            assert key in actual, f"{key_path}.{key} is missing"
            assert_matches(actual[key], value, f"{key_path}.{key}")
    elif isinstance(expected, list):
        assert isinstance(actual, list), f"{key_path}: {actual!r}"
        assert len(actual) == len(expected), key_path
        for index, value in enumerate(expected):
            assert_matches(actual[index], value, f"{key_path}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-5, abs=1e-6), key_path
    else:
        assert actual == expected, key_path


def replace_unlabelled_bound(outputs, model):
    """Format 2 has no summary to check unlabelled rows against, so they no longer change the bound."""
    if not isinstance(outputs.get("unlabelled_bound"), float):
        return outputs
    return outputs | {"unlabelled_bound": model.certificate().bound}


def get_expected_outputs(file_name, section="models"):
    """Release 0.2.0 multiplied the lower end of `oob_interval` by 0.8."""
    outputs = dict(EXPECTED[section][file_name]["outputs"])
    if isinstance(interval := outputs.get("oob_interval"), list):
        outputs["oob_interval"] = [interval[0] / 0.8, interval[1]]
    return outputs


@pytest.mark.parametrize("file_name", EXPECTED["models"])
def test_loaded_model_gives_stored_outputs(file_name, support, holdout_datasets):
    expected = EXPECTED["models"][file_name]
    model = support.load_fixture(FIXTURE_DIRECTORY / file_name)
    outputs = support.collect_model_outputs(model, holdout_datasets[expected["dataset"]])
    assert_matches(outputs, replace_unlabelled_bound(get_expected_outputs(file_name), model))


@pytest.mark.parametrize("file_name", MODEL_FILE_NAMES)
def test_resaved_model_gives_stored_outputs(file_name, support, holdout_datasets, tmp_path):
    expected = EXPECTED["models"][file_name]
    optiboost.load(FIXTURE_DIRECTORY / file_name).save(tmp_path / file_name)
    model = pickle.loads(pickle.dumps(optiboost.load(tmp_path / file_name)))
    outputs = support.collect_model_outputs(model, holdout_datasets[expected["dataset"]])
    assert_matches(outputs, replace_unlabelled_bound(get_expected_outputs(file_name), model))


def test_loaded_model_rejects_training_rows_as_holdout_set(train_datasets):
    model = optiboost.load(FIXTURE_DIRECTORY / "default.model")
    with pytest.raises(ValueError, match="training"):
        model.certificate(**train_datasets["text"])


@pytest.mark.parametrize("file_name", WARM_START_FILE_NAMES)
@pytest.mark.filterwarnings("ignore::optiboost.RelatedRowsWarning")
def test_warm_start_adds_voters_to_loaded_model(file_name, support, train_datasets):
    dataset = train_datasets[EXPECTED["models"][file_name]["dataset"]]
    model = support.load_fixture(FIXTURE_DIRECTORY / file_name)
    voter_count = len(model.voters_) + 1
    model.set_params(warm_start=True, n_voters=voter_count).fit(**dataset)
    assert len(model.voters_) == voter_count
    # The stored voters may come from another CPU model, on which RandomFeatures and Linear round differently.
    expected = clone(model).fit(**dataset).predict_proba(dataset["X"])
    np.testing.assert_allclose(model.predict_proba(dataset["X"]), expected, atol=1e-3)


def test_warm_start_accepts_fingerprint_of_all_sub_samples(train_datasets):
    model = optiboost.load(FIXTURE_DIRECTORY / "all_voters.model")
    voter_count = len(model.voters_)
    assert len(model.set_params(warm_start=True).fit(**train_datasets["numeric"]).voters_) == voter_count


@pytest.mark.parametrize(
    ("parameters", "dataset_name"),
    [({"n_estimators": 4}, "mixed"), ({"estimator": optiboost.Tree(3)}, "mixed"), ({}, "grouped")],
    ids=["rounds", "learner", "data"],
)
def test_warm_start_rejects_changed_settings_or_data(parameters, dataset_name, train_datasets):
    model = optiboost.load(FIXTURE_DIRECTORY / "bootstrap.model")
    with pytest.raises(ValueError, match="warm_start"):
        model.set_params(warm_start=True, n_voters=4, **parameters).fit(**train_datasets[dataset_name])


@pytest.mark.parametrize("file_name", EXPECTED["active_learners"])
def test_unpickled_active_learner_gives_stored_outputs_and_continues(file_name, support):
    expected = EXPECTED["active_learners"][file_name]
    learner = support.load_fixture(FIXTURE_DIRECTORY / file_name)
    X, y_true, groups = support.read_pool()
    assert_matches(support.collect_active_learner_outputs(learner, X), expected["outputs"])

    labelled_indices = [*expected["labelled_indices"], *learner.suggest(20)]
    y = np.full(len(y_true), None)
    y[labelled_indices] = y_true[labelled_indices]
    learner.fit(X, y, groups if expected["is_grouped"] else None)
    assert learner.reserve_.tolist() == expected["outputs"]["reserve_"]
    # With groups, reserve_ is too small for the final model to train on checks_.
    excluded_indices = set(learner.checks_) if expected["is_grouped"] else set()
    assert set(learner.training_rows_) == set(labelled_indices) - excluded_indices
    assert learner.error_estimate().n_checks > expected["outputs"]["error_estimate"]["n_checks"]
    assert set(learner.suggest(10)).isdisjoint(labelled_indices)


@pytest.mark.parametrize("file_name", EXPECTED["command_models"])
def test_command_line_model_gives_stored_outputs(file_name, support):
    expected = EXPECTED["command_models"][file_name]
    assert_matches(support.collect_command_outputs(FIXTURE_DIRECTORY / file_name), expected["commands"])
    outputs = replace_unlabelled_bound(
        get_expected_outputs(file_name, "command_models"), optiboost.load(FIXTURE_DIRECTORY / file_name)
    )
    if file_name in PRINTED_BOUNDS:  # In Python, 0.2.0 ignored the evidence in the metadata.
        changed_keys = {"certificate", "unlabelled_bound"} if file_name == "label.model" else {"certificate"}
        outputs = {key: value for key, value in outputs.items() if key not in changed_keys}
    assert_matches(support.collect_command_model_outputs(FIXTURE_DIRECTORY / file_name), outputs)


@pytest.mark.parametrize(("file_name", "printed_bound"), PRINTED_BOUNDS.items())
def test_command_line_model_gives_printed_certificate(file_name, printed_bound):
    assert printed_bound in EXPECTED["command_models"][file_name]["report"]
    assert str(optiboost.load(FIXTURE_DIRECTORY / file_name).certificate()).endswith(f"at most {printed_bound}.")


@pytest.mark.parametrize("file_name", EXPECTED["command_models"])
def test_report_shows_stored_metrics(file_name, support, tmp_path):
    percentages = support.collect_report_percentages(tmp_path, FIXTURE_DIRECTORY / file_name)
    stored = EXPECTED["command_models"][file_name]
    expected = set(stored["report"])
    if isinstance(interval := stored["outputs"].get("oob_interval"), list):
        expected = expected - {f"{interval[0]:.1%}"} | {f"{interval[0] / 0.8:.1%}"}
    assert set(percentages) >= expected


@pytest.mark.parametrize("file_name", EXPECTED["sheets"])
def test_label_sheet_resumes_with_every_label(file_name, support, tmp_path):
    sheet_path = Path(shutil.copy(FIXTURE_DIRECTORY / file_name, tmp_path))
    shutil.copy((FIXTURE_DIRECTORY / file_name).with_suffix(".optiboost.json"), tmp_path)
    previous_labels = support.read_sheet_labels(sheet_path)
    # The seed and the budget are not repeated, so they must come from the record.
    summary = support.run_label_command(sheet_path, "--rows", 10)
    expected = EXPECTED["sheets"][file_name]
    # The current round's error is excluded, since it depends on a newly trained model.
    for key in "labels", "checks", "blank", "classes", "budget", "pool_rows", "unused_labels", "added":
        assert summary[key] == expected[key], key
    assert_matches(summary["progress"][:-1], expected["progress"][:-1])
    labels = support.read_sheet_labels(sheet_path)
    assert labels.items() >= previous_labels.items()
    assert len(labels) == len(previous_labels) + 10


@pytest.mark.parametrize("file_name", EXPECTED["sheets"])
def test_deleted_label_sheet_is_restored_from_record(file_name, support, tmp_path):
    shutil.copy((FIXTURE_DIRECTORY / file_name).with_suffix(".optiboost.json"), tmp_path)
    support.run_label_command(tmp_path / file_name, "--rows", 0)
    recorded_rows = list(support.read_sheet_labels(FIXTURE_DIRECTORY / file_name).items())[:50]
    expected = {key: label for key, label in recorded_rows if label != "?"}
    assert support.read_sheet_labels(tmp_path / file_name).items() >= expected.items()
