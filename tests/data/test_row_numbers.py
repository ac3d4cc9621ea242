"""Record numbers are excluded from their values alone, identically in Python and in files."""

import numpy as np
import pandas as pd
import pytest
from command_line import save_csv
from sklearn.svm import SVC
from synthetic import make_small_mixture

import optiboost
from optiboost import ActiveLearner, ColumnWarning, OptimalBoostClassifier
from optiboost.data.row_numbers import is_record_number
from optiboost.workflows.training import train_file

N_ROWS = 300
NUMBERINGS = {
    "ascending": np.arange(N_ROWS),
    "descending": 9000 - np.arange(N_ROWS),
    "gaps": np.random.default_rng(0).integers(1, 10, N_ROWS).cumsum(),
    "multiples": 1000 * np.arange(N_ROWS),
}


def make_numbered_rows(numbers, is_shuffled=False):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"Id": numbers, "a": rng.normal(size=N_ROWS), "y": np.arange(N_ROWS) >= N_ROWS // 2})
    return frame.sample(frac=1, random_state=0, ignore_index=True) if is_shuffled else frame


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("name", NUMBERINGS)
def test_record_numbers_are_excluded_in_python_and_in_files(name, is_shuffled, tmp_path):
    frame = make_numbered_rows(NUMBERINGS[name], is_shuffled)
    with pytest.warns(ColumnWarning, match="record numbers: 'Id'.*id_features=None"):
        model = make_small_mixture().fit(frame[["Id", "a"]], frame.y)
    assert model.oob_score_ < 0.65
    result = train_file(save_csv(frame, tmp_path / "rows.csv"), "y", make_small_mixture())
    assert list(result.table.columns) == ["a"]


def test_record_numbers_can_be_kept(tmp_path):
    frame = make_numbered_rows(NUMBERINGS["ascending"])
    assert make_small_mixture(id_features=None).fit(frame[["Id", "a"]], frame.y).oob_score_ > 0.9
    assert make_small_mixture().fit(frame[["Id"]], frame.y).oob_score_ > 0.9
    result = train_file(save_csv(frame, tmp_path / "rows.csv"), "y", make_small_mixture(), types={"Id": "number"})
    assert result.estimator.oob_score_ > 0.9


def test_predictions_ignore_id_features_with_any_learner(tmp_path):
    frame = make_numbered_rows(NUMBERINGS["ascending"])
    X, y = frame[["Id", "a"]], frame.a > 0
    assert (
        OptimalBoostClassifier(SVC(), 3, n_estimators=1, id_features=["Id"], random_state=0).fit(X, y).score(X, y) > 0.9
    )
    make_small_mixture(id_features=[0]).fit(X, y).save(tmp_path / "model")
    with pytest.raises(ValueError, match="trained on"):
        optiboost.load(tmp_path / "model").certificate(X=X.assign(Id=X.Id + N_ROWS), y=y)


def test_active_learner_finds_record_numbers_in_the_whole_pool():
    X = np.column_stack([np.arange(3000), np.random.default_rng(0).normal(size=3000)])
    y = np.where(np.arange(3000) % 50 == 0, X[:, 0] > 1500, np.nan)
    with pytest.warns(ColumnWarning, match="record numbers"):
        learner = ActiveLearner(make_small_mixture()).fit(X, y)
    assert np.mean(learner.predict(X) == (X[:, 0] > 1500)) < 0.65


@pytest.mark.parametrize("n_rows", [30, 300, 3000])
@pytest.mark.parametrize("scale", [1e2, 1e4, 1e6])
def test_integer_measurements_are_not_record_numbers(n_rows, scale):
    for seed in range(20):
        values = np.rint(scale * np.random.default_rng(seed).lognormal(size=n_rows))
        assert not is_record_number(values)
        assert not is_record_number(np.sort(values))
