"""Files written by optiboost 0.1.0 can be migrated, and give the same outputs as in 0.1.0."""

import collections
import enum
import gzip
import io
import json
import pickle
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
from click.testing import CliRunner
from model_assertions import assert_same_model
from serialization_helpers import find_optiboost_globals

import optiboost
from optiboost.cli.commands.migrate import migrate as command
from optiboost.serialization.legacy.convert import migrate_pickle

LEGACY_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "release_0_1_0"
EXPECTED_OUTPUTS = json.loads((LEGACY_DIRECTORY / "outputs.json").read_text())
PUBLIC_NAMES = {f"optiboost.{name}" for name in optiboost.__all__}

# The pickles contain scikit-learn estimators, which warn under any other version of scikit-learn.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.fixture
def user_code(monkeypatch):
    monkeypatch.syspath_prepend(LEGACY_DIRECTORY)
    yield __import__("user_code")
    del sys.modules["user_code"]


def assert_matches_stored_output(model, name):
    rows, expected = EXPECTED_OUTPUTS[name]
    X = sys.modules["user_code"].inputs()[rows]
    np.testing.assert_allclose(model.predict_proba(X)[:12], expected, atol=1e-9, err_msg=name)


def test_every_model_type_is_fully_converted(user_code):
    migrated = migrate_pickle(LEGACY_DIRECTORY / "models.pickle")
    assert migrated.unresolved_names == []
    assert find_optiboost_globals(migrated.content) <= PUBLIC_NAMES
    models = pickle.loads(migrated.content)
    assert models.keys() == EXPECTED_OUTPUTS.keys() - {"dask"}
    for name, model in models.items():
        assert_matches_stored_output(model, name)
    assert_same_model(models["mixture"], optiboost.load(LEGACY_DIRECTORY / "mixture.model"))
    assert models["mixture"].metadata_ == {"owner": "botany"}
    assert models["compressed"].compression_.hypotheses_before == 9
    assert type(models["subclass"]) is user_code.Subclass
    assert models["subclass"].note == "kept"
    assert set(models["own labels"].classes_) == set(user_code.Answer)
    assert models["adaboost"].estimators_[0].tree_.value.shape[2] == 3


def test_converted_model_can_be_refitted(user_code):
    search = pickle.loads(migrate_pickle(LEGACY_DIRECTORY / "models.pickle").content)["search"]
    X = user_code.inputs()["numbers"]
    assert search.best_estimator_.get_params().keys() >= optiboost.OptimalBoostClassifier().get_params().keys()
    assert search.fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0) > 0.9


def test_compressed_joblib_file_is_converted(user_code):
    models = joblib.load(io.BytesIO(migrate_pickle(LEGACY_DIRECTORY / "models.joblib").content))
    for name in EXPECTED_OUTPUTS.keys() - {"dask"}:
        assert_matches_stored_output(models[name], name)


@pytest.mark.parametrize("file", ["models.pickle", "models.joblib"])
def test_migration_does_not_require_importable_user_classes(file, request):
    migrated = migrate_pickle(LEGACY_DIRECTORY / file)
    assert {"user_code.Cut", "user_code.Subclass", "user_code.Answer"} <= set(migrated.unresolved_names)
    request.getfixturevalue("user_code")
    assert find_optiboost_globals(migrated.content) <= PUBLIC_NAMES
    models = pickle.loads(migrated.content)
    for name in ("own learner", "subclass", "own labels"):
        assert_matches_stored_output(models[name], name)


def test_pickle_protocol_0_is_converted(request):
    content = migrate_pickle(LEGACY_DIRECTORY / "protocol0.pickle").content
    request.getfixturevalue("user_code")
    assert_matches_stored_output(pickle.loads(content), "own learner")


def test_dask_model_preserves_class_and_address(user_code):
    pytest.importorskip("distributed")
    content = migrate_pickle(LEGACY_DIRECTORY / "dask.pickle").content
    assert find_optiboost_globals(content) == {"optiboost.dask.DaskOptimalBoostClassifier", "optiboost.Stump"}
    model = pickle.loads(content)
    assert model.client == "tcp://scheduler.invalid:8786"
    assert_matches_stored_output(model.to_local(), "dask")


def test_main_module_objects_are_preserved(tmp_path, monkeypatch):
    classes = {
        "Pair": collections.namedtuple("Pair", "left right"),
        "Colour": enum.Enum("Colour", "RED"),
        "Items": type("Items", (list,), {}),
        "Pairs": type("Pairs", (dict,), {}),
    }
    for name, cls in classes.items():
        cls.__module__ = "__main__"
        monkeypatch.setattr(sys.modules["__main__"], name, cls, raising=False)
    Pair, Colour, Items, Pairs = classes.values()
    objects = [Pair(1, Colour.RED), Items([1, 2]), Pairs(a=Items()), Pair]
    (tmp_path / "old").write_bytes(gzip.compress(pickle.dumps(objects) + pickle.dumps(["again"] * 2)))
    converted_file = io.BytesIO(migrate_pickle(tmp_path / "old").content)
    loaded = pickle.load(converted_file)
    assert loaded == objects
    assert list(map(type, loaded)) == list(map(type, objects))
    assert pickle.load(converted_file) == ["again"] * 2


def test_migrate_command_accepts_legacy_and_converted_files(tmp_path, user_code):
    for input_path, output_path in [
        (LEGACY_DIRECTORY / "adaboost.joblib", tmp_path / "new"),
        (tmp_path / "new", tmp_path / "newer"),
    ]:
        assert CliRunner().invoke(command, [str(input_path), "--output", str(output_path)]).exit_code == 0
        assert_matches_stored_output(joblib.load(output_path), "adaboost")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "incomplete"),
        (b"size,colour\n1,red\n", "not a pickle"),
        ((LEGACY_DIRECTORY / "finite.pickle").read_bytes()[:900], "incomplete|corrupt"),
        ((LEGACY_DIRECTORY / "mixture.model").read_bytes(), "needs no migration"),
        ((LEGACY_DIRECTORY / "voter.pickle").read_bytes(), "not part of a classifier"),
    ],
    ids=["empty", "table", "truncated", "model file", "voter"],
)
def test_invalid_files_raise_and_write_no_output(content, message, tmp_path):
    (tmp_path / "old").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        command.callback(str(tmp_path / "old"), str(tmp_path / "new"))
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("file", ["models.pickle", "finite.pickle", "protocol0.pickle", "adaboost.joblib"])
def test_unmigrated_pickle_fails_to_load(file, user_code):
    with pytest.raises((ImportError, AttributeError), match="optiboost"):
        joblib.load(LEGACY_DIRECTORY / file)
