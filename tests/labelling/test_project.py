"""Tests of LabellingProject from Python, with the sheet store and with a store in memory."""

import copy
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import run_cli
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError

import optiboost
from optiboost import LabellingProject, OptimalBoostClassifier, PoolFile, SheetStore, Tree
from optiboost.labelling.store import LabelEntry

FEATURES = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)).round(5), columns=["x", "z"])
Y_TRUE = np.where(FEATURES.x > 0, "yes", "no")


class MemoryStore:
    paths = (Path("memory"),)

    def __init__(self):
        self.state = None
        self.entries = []

    def read_state(self, pool):
        return copy.deepcopy(self.state)

    def read_entries(self, state, log_diagnostic):
        return self.entries

    def write_state(self, state):
        self.state = state

    def add_entries(self, rows, batch, log_diagnostic):
        entries = [LabelEntry(row, batch, f"row {row}") for row in rows]
        self.entries += entries
        return entries

    def fill_labels(self):
        self.entries = [replace(entry, label=str(Y_TRUE[entry.row])) for entry in self.entries]


@pytest.fixture
def pool(tmp_path):
    FEATURES.to_csv(tmp_path / "pool.csv", index=False)
    return PoolFile(tmp_path / "pool.csv", "y")


@pytest.fixture
def store(tmp_path):
    return SheetStore(tmp_path / "labels.csv")


def make_project(pool, store, **parameters):
    parameters.setdefault("estimator", OptimalBoostClassifier(Tree(4), 3, n_estimators=8, n_jobs=1))
    return LabellingProject(pool, store, **parameters)


def fill_sheet(store):
    sheet = pd.read_csv(store.paths[0])
    sheet.assign(y=np.where(sheet.x > 0, "yes", "no")).to_csv(store.paths[0], index=False)


def label_first_batch(project):
    project.update()
    project.add_batch(20)
    fill_sheet(project.store)
    return project.update()


def test_custom_store_gives_same_results_as_sheet(pool, store, tmp_path):
    memory_store = MemoryStore()
    sheet_project = make_project(pool, store, budget=70)
    for expected_size in (30, 30, 10, 0):
        memory_project = make_project(pool, memory_store, budget=70)  # Each round resumes from the store.
        summary = memory_project.update()
        assert summary == sheet_project.update()
        batch = memory_project.add_batch(30)
        assert batch.rows.tolist() == sheet_project.add_batch(30).rows.tolist()
        assert len(batch.rows) == expected_size
        assert len({entry.key for entry in memory_store.entries}) == len(memory_store.entries)
        assert memory_project.add_batch(30).status == ("pending" if expected_size else "budget_reached")
        memory_store.fill_labels()
        fill_sheet(store)
    assert [entry["labels"] for entry in summary.progress] == [30, 60, 70]
    is_labelled = pd.notna(sheet_project.labels_)
    assert sheet_project.labels_[is_labelled].tolist() == Y_TRUE[is_labelled].tolist()
    memory_project.save_model(tmp_path / "model")
    assert summary.certificate.bound < 1
    assert optiboost.load(tmp_path / "model").certificate() == summary.certificate


def test_command_resumes_python_project_with_same_results(pool, store):
    summary = label_first_batch(LabellingProject(pool, store, budget=40, random_state=3))
    result = run_cli("label", pool.path, "-t", "y", "--labels", store.paths[0], "--rows", 0, "--json")
    assert json.loads(result.stdout) == summary.to_dict() | {"model": None, "added": 0}


def test_repeated_add_batch_fills_pending_batch(pool, store):
    project = make_project(pool, store)
    project.update()
    assert project.add_batch(0).status == "none_requested"
    rows = [*project.add_batch(10).rows, *project.add_batch(15).rows]
    assert len(set(rows)) == 15
    assert pd.read_csv(store.paths[0]).x.tolist() == FEATURES.x[rows].tolist()


def test_pool_modified_after_reading_is_rejected(pool, store):
    project = make_project(pool, store)
    label_first_batch(project)
    FEATURES[::-1].to_csv(pool.path, index=False)
    project.update()
    with pytest.raises(ValueError, match="has changed since it was read"):
        project.add_batch(10)
    with pytest.raises(ValueError, match="use the original pool"):
        make_project(PoolFile(pool.path, "y"), store).update()


def test_failed_update_discards_previous_results(pool, store, caplog):
    project = make_project(pool, store)
    label_first_batch(project)
    store.paths[0].write_text(store.paths[0].read_text().replace(",yes,", ",yse,", 1))
    with pytest.raises(ValueError, match="did you mean 'yes'"):
        project.update()
    assert "1 label changed" in caplog.text
    with pytest.raises(NotFittedError, match="Call 'update'"):
        project.add_batch()
    assert make_project(pool, store, confirmed_classes=["yse"]).update().class_counts["yse"] == 1


def test_save_model_rejects_input_paths(pool, store):
    project = make_project(pool, store)
    label_first_batch(project)
    for path in (pool.path, *store.paths):
        with pytest.raises(ValueError, match="would overwrite"):
            project.save_model(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"version": 2}, "format version 2"), ({"seed": "0"}, "corrupt"), ({"progress": [{"labels": 1}]}, "corrupt")],
)
def test_newer_or_corrupt_label_log_is_rejected_and_not_modified(pool, store, changes, message):
    make_project(pool, store).update()
    log_path = store.paths[1]
    stored = json.loads(log_path.read_text())
    assert stored["version"] == 1
    log_path.write_text(json.dumps(stored | changes))
    with pytest.raises(ValueError, match=message):
        make_project(pool, store).update()
    assert json.loads(log_path.read_text()) == stored | changes


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda pool, store: LabellingProject(FEATURES, store), "must be a PoolFile"),
        (lambda pool, store: LabellingProject(pool, SheetStore(pool.path)), "cannot also store"),
        (lambda pool, store: LabellingProject(pool, store, confirmed_classes="NA"), "collection of strings"),
        (lambda pool, store: LabellingProject(pool, store, estimator=DummyClassifier()), "optiboost's classifiers"),
        (lambda pool, store: LabellingProject(pool, store, budget=0), "budget"),
        (lambda pool, store: LabellingProject(pool, store).update(1), "delta"),
        (lambda pool, store: LabellingProject(PoolFile(pool.path, "optiboost_key"), store).update(), "needs a name"),
        (lambda pool, store: SheetStore(store.paths[0].with_suffix(".ods")), "CSV, TSV or xlsx"),
        (lambda pool, store: PoolFile("-", "y"), "regular file"),
    ],
)
def test_invalid_argument_raises_descriptive_error(pool, store, call, message):
    with pytest.raises(ValueError, match=message):
        call(pool, store)
