"""Saving, resuming and replaying a review, and its feature cache."""

import json
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from review_helpers import FirstColumnClassifier, make_pool, run_review
from sentences import make_ticket_dataset

import optiboost
from optiboost import ModelFileError, Review
from optiboost.labelling.review import features


def assert_same_results(actual, expected):
    assert actual.certificate() == expected.certificate()
    assert actual.get_log() == expected.get_log()
    assert actual.estimate_class_counts() == expected.estimate_class_counts()
    assert actual.progress_ == expected.progress_
    np.testing.assert_array_equal(actual.labels_, expected.labels_)
    np.testing.assert_array_equal(actual.confidence_, expected.confidence_)


@pytest.mark.parametrize(
    "target", [{"max_error": 0.08, "classes": {0: "low", 1: "high"}}, {"positive_class": 1, "min_recall": 0.8}]
)
def test_review_resumed_at_every_step_is_identical(tmp_path, target):
    X, y = make_pool(400, threshold=0.5)
    X[350:360] = X[:10]
    suggested, path = np.where(X[:, 1] > 0, y, np.nan), tmp_path / "review"
    original = Review(X[:300], suggested_labels=suggested[:300], **target)
    original.save(path)
    resumed, row_count = Review.load(path, X[:300]), 300
    for step in range(100):
        if step == 3:
            row_count = 400
            for review in (original, resumed):
                review.extend_pool(X, suggested_labels=suggested[300:])
        indices = original.get_next_batch(40)
        assert resumed.get_next_batch(40).tolist() == indices.tolist()
        if step > 3 and not len(indices):
            break
        rows = indices[:30]
        for review in (original, resumed):
            review.add_labels(rows, np.where(rows % 50, y[rows], np.nan))
        resumed.save(path)
        resumed = Review.load(path, X[:row_count])
    assert_same_results(resumed, original)


def test_load_validates_pool_and_estimator(tmp_path):
    X, path = pd.DataFrame({"a": [1, 2, 3], "note": ["confidential", "y", None]}), tmp_path / "review"
    Review(X, max_error=0.1, estimator=FirstColumnClassifier()).save(path)
    assert b"confidential" not in path.read_bytes()
    with pytest.raises(ValueError, match="Pass it again"):
        Review.load(path, X)
    Review.load(
        path, pl.DataFrame({"a": [1.0, 2, 3], "note": ["confidential", "y", None]}), estimator=FirstColumnClassifier()
    )
    for other, message in [
        (X[::-1], "differ from"),
        (X.assign(note=["x", "y", None]), "differ from"),
        (X[:2], "X has 2 rows"),
        (pd.concat([X, X]), "extend_pool"),
    ]:
        with pytest.raises(ValueError, match=message):
            Review.load(path, other, estimator=FirstColumnClassifier())


def test_foreign_and_corrupt_files_are_rejected(tmp_path):
    X, path = np.eye(3), tmp_path / "review"
    review = Review(X, max_error=0.1, labels=[0, 1, None])
    review.save(path)
    with pytest.raises(ModelFileError, match="not an optiboost model file"):
        optiboost.load(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["model.json"])
    for change, message in [
        ({"format": "optiboost"}, "not an optiboost review file"),
        ({"version": 2}, "Upgrade optiboost"),
        ({"events": manifest["events"][1:]}, "corrupt"),
        ({"events": [manifest["events"][0], manifest["events"][1] | {"new_classes": []}]}, "corrupt"),
    ]:
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in (members | {"model.json": json.dumps(manifest | change)}).items():
                archive.writestr(name, content)
        with pytest.raises(ModelFileError, match=message):
            Review.load(path, X)


def test_replay_restores_certificate_and_pending_batch(tmp_path):
    X, y = make_pool(noise=0.2)
    options = {"max_error": 0.05, "estimator": FirstColumnClassifier(), "random_state": 0}
    review = Review(X, **options)
    review.save(tmp_path / "start")
    while review.certificate().bound > 0.3:
        run_review(review, y, max_batches=1)
    batch = review.get_next_batch()
    log = json.loads(json.dumps(review.get_log()))
    assert log[-1]["type"] == "round" and set(log[-1]["rows"]) == set(batch)
    assert review.get_log(len(log) - 1) == log[-1:]

    restored = Review.load(tmp_path / "start", X, estimator=FirstColumnClassifier())
    with pytest.raises(ValueError, match="Expected log entry 1, but got entry 3"):
        restored.replay(log[3:])
    restored.replay(log[:4])
    restored.replay(log)
    assert restored.certificate() == review.certificate()
    assert restored.get_next_batch().tolist() == batch.tolist()
    assert (restored.labels_ == review.labels_).all()
    run_review(restored, y)
    assert restored.is_complete
    with pytest.raises(ValueError, match="another review's"):
        Review(X[::-1], **options).replay(log)


def test_default_seed_differs_between_reviews():
    assert Review(np.eye(3), max_error=0.1).seed_ != Review(np.eye(3), max_error=0.1).seed_


def test_cached_features_are_not_recomputed(tmp_path, monkeypatch):
    X, y = make_ticket_dataset(200)
    options = {"max_error": 0.1, "random_state": 0, "cache_directory": tmp_path / "cache"}
    expected = run_review(Review(X, **options), y, max_batches=2)
    with monkeypatch.context() as patch:
        patch.delattr(features, "_compute_features")
        assert run_review(Review(X, **options), y, max_batches=2) == expected
    (path,) = (tmp_path / "cache").iterdir()
    path.write_bytes(path.read_bytes()[:1000])
    assert run_review(Review(X, **options), y, max_batches=2) == expected


def test_each_text_is_embedded_once(tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    from embedding_models import write_embedding_model

    from optiboost.text.pretrained import SentenceEncoder

    write_embedding_model(tmp_path / "embedder")
    embedded, embed = [], SentenceEncoder.embed
    monkeypatch.setattr(SentenceEncoder, "embed", lambda self, texts: embedded.extend(texts) or embed(self, texts))
    X, y = make_ticket_dataset(200)
    first_rows = {name: column[:150] for name, column in X.items()}
    Review(first_rows, max_error=0.1, text_model=tmp_path / "embedder", cache_directory=tmp_path).save(tmp_path / "r")
    review = Review.load(tmp_path / "r", first_rows, cache_directory=tmp_path)
    run_review(review, y, max_batches=2)
    review.extend_pool(X)
    run_review(review, y, max_batches=1)
    assert sorted(filter(None, embedded)) == sorted(set(X["message"]))
