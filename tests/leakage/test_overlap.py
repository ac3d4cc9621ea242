"""Training rows are rejected as evaluation data, and new rows are accepted."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from synthetic import make_dataset, make_small_mixture

import optiboost
from optiboost import AdaBoostClassifier
from optiboost.data.table import Table
from optiboost.leakage.row_hashes import hash_rows
from optiboost.leakage.training_overlap import GroupSketch, RowSketch

X, y = make_dataset(1200, missing=0.1)


@pytest.mark.parametrize("model", [AdaBoostClassifier(), make_small_mixture()], ids=["single", "ensemble"])
@pytest.mark.parametrize("n_rows", [12, 1200])
@pytest.mark.parametrize("to_container", [np.asfortranarray, sparse.csr_array, pd.DataFrame])
def test_training_rows_are_rejected_in_any_order_or_container(model, n_rows, to_container, tmp_path):
    model.fit(X[:n_rows], y[:n_rows]).save(tmp_path / "model")
    order = np.random.default_rng(0).permutation(n_rows)
    with pytest.raises(ValueError, match="trained on"):
        optiboost.load(tmp_path / "model").certificate(X=to_container(X[order]), y=y[order])


@pytest.mark.parametrize(
    "rows", [X, X[:700], np.vstack([X, make_dataset(600, seed=1)[0]])], ids=["all", "some", "mixed"]
)
def test_training_rows_are_rejected_as_unlabelled_rows(rows):
    with pytest.raises(ValueError, match="trained on"):
        make_small_mixture().fit(X, y).certificate(X=rows)


@pytest.mark.parametrize("n_patterns", [5, 100, 1000, 10_000])
@pytest.mark.parametrize("n_new", [3, 300, 20_000])
def test_random_collisions_are_not_reported_as_overlap(n_patterns, n_new):
    for seed in range(10):
        values = np.random.default_rng(seed).zipf(1.2, size=(1000 + n_new, 1)) % n_patterns
        hashes = hash_rows(Table(values, np.zeros(1, bool)))
        assert not RowSketch.from_hashes(hashes[:1000]).has_overlap(None, hashes[1000:])


def test_sketch_does_not_reveal_single_row_membership():
    hashes = hash_rows(Table(X, np.zeros(3, bool)))
    sketch = RowSketch.from_hashes(hashes)
    assert len(sketch.buckets) <= len(X) / 8
    assert not any(sketch.has_overlap(None, hashes[[row]]) for row in range(100))


@pytest.mark.parametrize("to_container", [np.asarray, sparse.csr_array])
def test_cast_rounded_or_subsetted_training_rows_are_rejected(to_container, tmp_path):
    X, y = make_dataset(600, seed=2)
    make_small_mixture().fit(to_container(X[:300]), y[:300]).save(tmp_path / "model")
    model = optiboost.load(tmp_path / "model")
    for rows in (X[:300].astype(np.float32), X[:300].round(6), X[:300].round(2), X[:225], X[:225].round(4)):
        with pytest.raises(ValueError, match="trained on"):
            model.certificate(X=to_container(rows), y=y[: len(rows)])
    assert model.certificate(X=to_container(X[300:].round(2)), y=y[300:]).bound < 1


def test_cast_rows_of_a_wide_sparse_table_are_rejected():
    X = sparse.random_array((300, 2000), density=0.002, format="csr", rng=0)
    y = np.arange(300) % 2
    model = make_small_mixture().fit(X, y, groups=np.arange(300))
    with pytest.raises(ValueError, match="trained on"):
        model.certificate(X=X[:270].astype(np.float32), y=y[:270])


@pytest.mark.parametrize("has_labels", [False, True])
def test_new_rows_of_training_groups_are_rejected(has_labels, tmp_path):
    groups = np.arange(600) // 10
    make_small_mixture().fit(X[:600], y[:600], groups=groups).save(tmp_path / "model")
    model = optiboost.load(tmp_path / "model")
    rows = {"X": X[600:], "y": y[600:] if has_labels else None}
    for known_groups in (groups, groups.astype(float), groups.astype(str), groups // 2):
        with pytest.raises(ValueError, match="groups were also passed to fit"):
            model.certificate(**rows, groups=known_groups)
    for new_groups in (groups + 60, np.arange(600)):
        assert model.certificate(**rows, groups=new_groups).bound < 1


def test_group_sketch_matches_about_half_of_all_other_keys():
    sketch = GroupSketch.from_groups([f"patient {index}" for index in range(1000)])
    assert 0.45 < sketch.bits.mean() < 0.6
    assert not any(sketch.has_overlap([f"patient {index}"]) for index in range(100))
    assert not any(
        sketch.has_overlap([f"patient {index}" for index in range(start, start + 50)])
        for start in range(1000, 11_000, 50)
    )
    assert sketch.has_overlap([f"patient {index}" for index in range(900, 1100)])


def test_distinct_rows_have_distinct_hashes():
    signs = np.unpackbits(np.arange(4096, dtype=">u2").view(np.uint8)).reshape(4096, 16) * 2.0 - 1
    assert len(set(hash_rows(Table(signs, np.zeros(16, bool))).tolist())) == 4096
