"""Saving and loading is lossless, and an invalid file raises a clear error."""

import datetime
import json
import os
import pickle
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fitted_models import MODEL_CASES, get_fitted_model, make_frame_data, make_numeric_data
from model_assertions import assert_deep_equal, assert_same_model
from serialization_helpers import get_array_views, read_model_file, write_model_file
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB

from optiboost import AdaBoostClassifier, AdaBoostStarClassifier, ModelFileError, OptimalBoostClassifier, Stump, load
from optiboost.learners.toolkit.arrays import ArrayReader
from optiboost.serialization import archive

FIXTURES_DIRECTORY = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.model"


@pytest.mark.parametrize("name", MODEL_CASES)
def test_loaded_model_is_identical(name, path):
    model, X = get_fitted_model(name)
    model.save(path)
    loaded = load(path)
    assert type(loaded) is type(model)
    assert_deep_equal(loaded.get_params(), model.get_params())
    assert_same_model(loaded, model)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(loaded.voters_[-1].rows, model.voters_[-1].rows)
    assert loaded.certificate() == model.certificate()
    saved_bytes = path.read_bytes()
    loaded.save(path)
    assert path.read_bytes() == saved_bytes


def test_version_1_still_loads():
    model = load(FIXTURES_DIRECTORY / "version1.model")
    X, _ = make_frame_data()
    expected = json.loads((FIXTURES_DIRECTORY / "version1.json").read_text())
    hypothesis_types = {type(component.hypotheses).__name__ for component in model._fitted.ensemble.voters.components}
    assert hypothesis_types == {"Forest", "FourierModels"}
    assert model.feature_names_in_.tolist() == list(X)
    rows = pd.DataFrame(expected["rows"]).astype({"day": "datetime64[s]"})
    assert model.predict(rows).tolist() == expected["labels"]
    np.testing.assert_allclose(model.predict_proba(rows), expected["probabilities"], atol=1e-9)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([0, 2**64 - 1], np.uint64),
        np.array([1, 2], np.float32),
        np.array([b"a", b"\xff"]),
        np.array(["2020-01-01", "2021-01-01"], "M8[ns]"),
        np.array(["", "é\n"], object),
        np.array([1, "1"], object),
        np.array([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]),
        np.array([Decimal("1.0"), Decimal("2.00")]),
    ],
    ids=str,
)
def test_labels_keep_their_type(labels, path):
    model = AdaBoostClassifier().fit([[0], [1]], labels)
    model.save(path)
    assert repr(load(path).classes_) == repr(model.classes_)


@pytest.mark.parametrize(
    "parameters",
    [
        {"class_weight": {0: 1.0, 1: 3}},
        {"categorical_features": np.array([False, False, False, False])},
        {"categorical_features": (3,)},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::optiboost.ColumnWarning")
def test_parameters_keep_their_type(parameters, path):
    model = AdaBoostClassifier(n_estimators=2, **parameters).fit(*make_numeric_data())
    model.save(path)
    assert_deep_equal(load(path).get_params(), model.get_params())


@pytest.mark.parametrize("create_generator", [np.random.RandomState, np.random.default_rng])
def test_random_generator_state_is_preserved(create_generator, path):
    model = AdaBoostClassifier(n_estimators=2, random_state=create_generator(0)).fit(*make_numeric_data())
    model.save(path)
    assert load(path).random_state.random() == model.random_state.random()


def test_finite_class_matrix_is_stored_once(path):
    model, _ = get_fitted_model("finite")
    model.save(path)
    assert [shape for _, shape in read_model_file(path)[0]["arrays"]].count(list(model.estimator.H.shape)) == 1


def test_metadata_persists_until_refit(path):
    model, X = get_fitted_model("adaboost")
    model.save(path, {"größe": [1, None]})
    assert not hasattr(model, "metadata_")
    load(path).save(path)
    loaded = pickle.loads(pickle.dumps(load(path)))
    assert loaded.metadata_ == {"größe": [1, None]}
    assert not hasattr(clone(loaded), "metadata_")
    loaded.fit(X, np.arange(len(X)) % 2).save(path)
    assert not hasattr(loaded, "metadata_")
    assert load(path).metadata_ == {}


def test_failed_save_preserves_existing_file(path, monkeypatch):
    class Custom(AdaBoostClassifier):
        pass

    def raise_disk_full(_):
        raise OSError("No space left on device")

    X, y = make_numeric_data()
    model, _ = get_fitted_model("adaboost")
    path.write_text("old")
    for custom_model in (OptimalBoostClassifier(GaussianNB(), 1, n_estimators=1), Custom(n_estimators=1)):
        with pytest.raises(ValueError, match="with pickle"):
            custom_model.fit(np.nan_to_num(X), y).save(path)
    with pytest.raises(NotFittedError):
        OptimalBoostClassifier(Stump()).save(path)
    with pytest.raises(TypeError, match="JSON"):
        model.save(path, {"key": object()})
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        model.save(path)
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_saving_keeps_links_and_permissions(path):
    path.touch(0o600)
    link = path.with_name("link")
    link.symlink_to(path)
    get_fitted_model("adaboost")[0].save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert load(path).n_estimators == 9


def test_missing_directory_error_names_path(path):
    with pytest.raises(FileNotFoundError, match="inner"):
        get_fitted_model("adaboost")[0].save(path / "inner")


@pytest.mark.parametrize(
    ("content", "message"), [(b"", "empty"), (b"a,b\n1,2\n", "not an optiboost"), (pickle.dumps(1), "a pickle")]
)
def test_non_model_files_are_rejected_with_reason(content, message, path):
    path.write_bytes(content)
    with pytest.raises(ModelFileError, match=message):
        load(path)


def test_newer_compressed_and_oversized_files_are_rejected(path, monkeypatch):
    get_fitted_model("adaboost")[0].save(path)
    manifest, block = read_model_file(path)
    write_model_file(path, manifest | {"version": 4}, block)
    with pytest.raises(ModelFileError, match=r"version 4.*Upgrade"):
        load(path)
    write_model_file(path, manifest, block, zipfile.ZIP_DEFLATED)
    with pytest.raises(ModelFileError, match="compressed"):
        load(path)
    write_model_file(path, manifest, block)
    monkeypatch.setattr(archive, "MAX_MODEL_BYTES", 100)
    with pytest.raises(ModelFileError, match="at most"):
        load(path)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[(name, value) for name in ("feature", "left", "label", "voters", "members", "sizes") for value in (-2, 99)],
        ("left", 0),
        ("left", 2),
        ("set_size", 99),
        ("threshold", np.nan),
        ("weights", np.inf),
    ],
)
def test_every_index_of_a_tree_is_checked(name, value, path):
    get_fitted_model("even vote")[0].save(path)
    manifest, block = read_model_file(path)
    get_array_views(manifest, block)[manifest["ensemble"]["families"][0]["parts"][0][name]][0] = value
    write_model_file(path, manifest, block)
    with pytest.raises(ModelFileError, match="is corrupt"):
        load(path)


def test_compression_report_is_saved(tmp_path):
    rows = np.random.default_rng(0).normal(size=(200, 3))
    compressed = AdaBoostStarClassifier(n_estimators=20).fit(rows, rows.sum(axis=1) > 0).compress(rows, 3)
    compressed.save(tmp_path / "small")
    assert load(tmp_path / "small").compression_ == compressed.compression_
    assert_same_model(load(tmp_path / "small"), compressed)


@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan])
def test_half_precision_numbers_must_be_finite(value):
    def read_values(*values):
        reader = ArrayReader([["float16", [len(values)]]], np.array(values, "<f2").tobytes())
        return reader.read_array({"values": 0}, "values", np.float16).tolist()

    assert read_values(-65504, 0, 65504) == [-65504, 0, 65504]
    with pytest.raises(ValueError, match="out of range"):
        read_values(1, value)


def test_unused_text_model_is_not_reported_as_corrupt_file(path):
    get_fitted_model("adaboost")[0].save(path)
    with pytest.raises(ValueError, match=r"^This model uses no text model"):
        load(path, text_model=path.parent)


def test_object_reference_in_model_file_is_rejected(path):
    get_fitted_model("adaboost")[0].save(path)
    manifest, block = read_model_file(path)
    write_model_file(path, manifest | {"classes": {"object": 0}}, block)
    with pytest.raises(ModelFileError, match="only a pickle"):
        load(path)


def test_corrupt_bytes_raise_or_load_identical_model(path):
    model, _ = get_fitted_model("even vote")
    model.save(path)
    saved_bytes = path.read_bytes()
    rng = np.random.default_rng(0)
    n_rejected = 0
    for offset in [
        *range(60),
        *range(len(saved_bytes) - 150, len(saved_bytes)),
        *rng.integers(len(saved_bytes), size=100),
    ]:
        flipped = bytearray(saved_bytes)
        flipped[offset] ^= 1 << rng.integers(8)
        for content in (flipped, saved_bytes[:offset]):
            path.write_bytes(content)
            try:
                assert_same_model(load(path), model)
            except ModelFileError:
                n_rejected += 1
    assert n_rejected > 450


def iter_container_keys(entry):
    for key in list(entry) if isinstance(entry, dict) else range(len(entry)):
        yield entry, key
        if isinstance(entry[key], dict | list):
            yield from iter_container_keys(entry[key])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["even vote", "partition", "finite"])
def test_edited_files_with_valid_checksums_never_crash(name, path):
    model, X = get_fitted_model(name)
    model.save(path)
    original = path.read_bytes()
    rng = np.random.default_rng(0)
    n_loaded = 0
    table = model._encode_input(X[:3])
    fuzz_values = [None, -1, 0, 1, 2, 7, 2**40, 10**400, 0.5, float("nan"), "", "trees", [], [[]], {}, True]
    for trial in range(200):
        path.write_bytes(original)
        manifest, block = read_model_file(path)
        if trial % 2:
            container_keys = list(iter_container_keys(manifest))
            entry, key = container_keys[rng.integers(len(container_keys))]
            entry[key] = fuzz_values[rng.integers(len(fuzz_values))]
        else:
            arrays = [array.view(np.uint8) for array in get_array_views(manifest, block) if array.size]
            array = arrays[rng.integers(len(arrays))]
            array[rng.integers(len(array))] = rng.choice([0, 1, 2, 3, 127, 255])
        write_model_file(path, manifest, block)
        try:
            loaded = load(path)
        except ModelFileError:
            continue
        n_loaded += 1
        predicted_classes, mean_scores = loaded._fitted.ensemble.voters.predict_with_scores(table)
        assert np.isfinite(mean_scores).all()
        assert len(loaded.classes_[predicted_classes]) == 3
        assert len(loaded.feature_importances_) == loaded.n_features_in_
        assert str(loaded.certificate())
    assert 20 < n_loaded < 180
