"""Threads, forks, failures and the memory schedule must never change a model."""

import multiprocessing
import threading
import weakref
from concurrent.futures import CancelledError, ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from clusters import TIMEOUT_SECONDS, FaultInjectingLearner, interrupt_when, wait_until
from model_assertions import assert_same_model
from sklearn.base import clone
from synthetic import make_dataset, make_small_mixture

from optiboost import OptimalBoostClassifier, Stump, Tree
from optiboost.runtime.progress import ProgressMonitor
from optiboost.runtime.threads import map_on_threads, resolve_thread_count
from optiboost.training import batches, schedule

X, y = make_dataset(300, missing=0.05)


def list_optiboost_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("optiboost")]


def fit_and_predict(seed, n_jobs=2):
    return make_small_mixture(random_state=seed, n_jobs=n_jobs).fit(X, y).predict_proba(X)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("sampling", ["hanneke", "partition", "bootstrap"])
def test_model_is_independent_of_thread_count(sampling, n_classes):
    data = make_dataset(300, n_classes=n_classes)
    serial, *others = (make_small_mixture(n_voters=7, sampling=sampling, n_jobs=n).fit(*data) for n in (1, 2, 9))
    for other in others:
        assert_same_model(other, serial)


def test_concurrent_fits_and_predictions_give_the_serial_results():
    expected = [fit_and_predict(seed, 1) for seed in range(4)]
    shared_model = make_small_mixture(random_state=0).fit(X, y)  # Its first predictions also race to fill the caches.
    with ThreadPoolExecutor(8) as pool:
        fits, predictions = pool.map(fit_and_predict, range(4)), pool.map(shared_model.predict_proba, [X] * 4)
    np.testing.assert_array_equal(list(fits), expected)
    np.testing.assert_array_equal(list(predictions), expected[:1] * 4)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_children_give_the_serial_results():
    expected = [fit_and_predict(seed) for seed in range(2)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        np.testing.assert_array_equal(pool.map_async(fit_and_predict, range(2)).get(TIMEOUT_SECONDS), expected)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_keyboard_interrupt_stops_threads_and_leaves_model_unfitted(tmp_path, n_jobs):
    model = OptimalBoostClassifier(FaultInjectingLearner(tmp_path), 4, n_estimators=20_000, nu=0.5, n_jobs=n_jobs)
    model.estimator.inject_fault("delay")
    with interrupt_when(lambda: len(model.estimator.list_calls()) > 3):
        model.fit(*make_dataset(500))
    assert not list_optiboost_threads()
    assert len(model.estimator.list_calls()) < 1000
    assert not hasattr(model, "classes_")


def test_failed_fit_keeps_previous_model(tmp_path):
    data = make_dataset(100)
    model = OptimalBoostClassifier(FaultInjectingLearner(tmp_path), 4, n_estimators=2, n_jobs=2).fit(*data)
    expected = model.predict_proba(data[0])
    model.estimator.inject_fault("raise")
    with pytest.raises(ZeroDivisionError):
        model.fit(*make_dataset(80, 5))
    np.testing.assert_array_equal(model.predict_proba(data[0]), expected)
    assert not list_optiboost_threads()


def test_original_error_is_raised_instead_of_cancellation():
    monitor, started = ProgressMonitor(), threading.Event()

    def run_task(index):
        if index == 0:
            started.wait(TIMEOUT_SECONDS)
            raise CancelledError
        started.set()
        wait_until(lambda: monitor.cancelled)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        map_on_threads(run_task, [0, 1], 2, monitor)


def test_thread_count_follows_joblib():
    with joblib.parallel_config(n_jobs=3):
        assert (resolve_thread_count(None), resolve_thread_count(5)) == (3, 5)
    assert (resolve_thread_count(-1), resolve_thread_count(-1000)) == (joblib.cpu_count(), 1)


@pytest.mark.parametrize("estimator", [Stump(), [Tree(3), Tree(2, max_bins=16)]], ids=["stumps", "trees"])
def test_low_memory_holds_one_voter_group_and_gives_same_model(monkeypatch, estimator):
    model = OptimalBoostClassifier(estimator, 9, n_estimators=4, random_state=0, n_jobs=3)
    unconstrained_model = clone(model).fit(X, y)
    sample_refs = []
    live_sample_counts = []
    make_sample = batches._build_voter_group_sample

    def track_sample(*arguments):
        live_sample_counts.append(sum(sample() is not None for sample in sample_refs))
        sample = make_sample(*arguments)
        sample_refs.append(weakref.ref(sample.cache))
        return sample

    monkeypatch.setattr(batches, "_build_voter_group_sample", track_sample)
    monkeypatch.setattr(schedule, "_BYTES_PER_THREAD", 0)
    assert_same_model(model.fit(X, y), unconstrained_model)
    assert len(live_sample_counts) >= 3
    assert not any(live_sample_counts)
    assert not any(sample() for sample in sample_refs)
