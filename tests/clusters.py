"""Local Dask clusters and a fault-injecting weak learner, for the thread and Dask tests."""

import os
import signal
import threading
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

TIMEOUT_SECONDS = 120  # Only a failing test waits this long.


@contextmanager
def start_local_client(n_workers=2, **options):
    from distributed import Client, LocalCluster

    options = {"threads_per_worker": 1, "memory_limit": 0, "silence_logs": 60, **options}
    # The scheduler serves HTTP even without a dashboard, by default on a fixed port.
    address_options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=n_workers, **address_options, **options) as cluster,
        Client(cluster, set_as_default=False, timeout=TIMEOUT_SECONDS) as client,
    ):
        yield client


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def interrupt_when(condition):
    """Send SIGINT to the main thread once `condition()` is true, and expect KeyboardInterrupt."""

    def send_sigint():
        wait_until(condition)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores SIGINT.
    threading.Thread(target=send_sigint, daemon=True).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)


class ThresholdHypothesis:
    def __init__(self, column, threshold, sign):
        self.column, self.threshold, self.sign = column, threshold, sign

    def predict(self, X):
        return np.where(X[:, self.column] > self.threshold, self.sign, -self.sign)

    def __eq__(self, other):
        return vars(self) == vars(other)


class FaultInjectingLearner:
    """A random stump learner that logs each call as a file in `directory`, where flag files enable faults."""

    def __init__(self, directory):
        self.directory = Path(directory)
        (self.directory / "calls").mkdir(exist_ok=True)

    def list_calls(self):
        return os.listdir(self.directory / "calls")

    def inject_fault(self, fault):
        (self.directory / fault).touch()

    def _has_fault(self, fault):
        return (self.directory / fault).exists()

    def learn(self, X, y, weights, rng):
        (self.directory / "calls" / f"{os.getpid()}-{uuid.uuid4().hex}").touch()
        if self._has_fault("delay"):
            time.sleep(0.05)
        if self._has_fault("raise"):
            raise ZeroDivisionError("injected fault")
        if self._has_fault("crash_always"):
            os._exit(1)
        if self._has_fault("crash_once") and len(self.list_calls()) > 20:
            try:
                (self.directory / "crash_once").unlink()
            except FileNotFoundError:
                pass
            else:
                os._exit(1)
        column = int(rng.integers(X.shape[1]))
        threshold = float(rng.choice(X[:, column]))
        return ThresholdHypothesis(
            column, threshold, 1 if weights @ (y * np.where(X[:, column] > threshold, 1, -1)) > 0 else -1
        )
