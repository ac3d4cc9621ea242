"""A child process that is forked while another thread holds a lock does not deadlock."""

import os
import signal
import subprocess
import sys
import threading
import time

import numba
import pytest
from clusters import TIMEOUT_SECONDS
from numba.extending import overload
from synthetic import make_dataset, make_small_mixture

import optiboost.runtime.jit  # noqa: F401  It registers the fork guard for Numba's lock.
from optiboost.runtime import blas
from optiboost.runtime.memo import Memo

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]


class FirstCallDelay:
    """Delays the first thread that calls it, so that the test can fork while that thread holds a lock."""

    def __init__(self):
        self.entered = threading.Event()

    def __call__(self, result=None):
        if not self.entered.is_set():
            self.entered.set()
            time.sleep(0.3)
        return result

    def run_in_forked_child(self, run_task):
        thread = threading.Thread(target=run_task)
        thread.start()
        assert self.entered.wait(TIMEOUT_SECONDS)
        child_pid = os.fork()
        if not child_pid:
            try:
                signal.alarm(TIMEOUT_SECONDS // 4)
                run_task()
                os._exit(0)
            finally:
                os._exit(1)
        thread.join()
        return os.waitpid(child_pid, 0)[1] == 0


def test_fork_during_memo_computation_does_not_deadlock():
    delay = FirstCallDelay()
    memo = Memo()
    assert delay.run_in_forked_child(lambda: memo.get_or_compute("key", delay))


def test_fork_during_serial_blas_does_not_deadlock(monkeypatch):
    delay = FirstCallDelay()
    monkeypatch.setattr(blas.serial_blas, "_get_loaded_libraries", lambda: delay([]))

    def run_task():
        with blas.serial_blas:
            pass

    assert delay.run_in_forked_child(run_task)


def test_fork_during_compilation_does_not_deadlock():
    delay = FirstCallDelay()

    def compile_slowly(): ...

    overload(compile_slowly)(lambda: delay(lambda: 1))
    assert delay.run_in_forked_child(numba.njit(lambda: compile_slowly()))


FIRST_PREDICTION_SCRIPT = """
import os, signal, sys, threading, time
import numpy as np
import optiboost
from numba.core.compiler_lock import global_compiler_lock

def report_unguarded_import(event, arguments):
    # A fork waits for Numba's lock. Outside it, a child can inherit the held lock of a module being imported.
    if event == "import" and not global_compiler_lock.is_locked():
        print("imported", arguments[0], flush=True)

model = optiboost.load(sys.argv[1])
X = np.zeros((20, model.n_features_in_))
thread = threading.Thread(target=model.predict_proba, args=(X,))
sys.addaudithook(report_unguarded_import)
sys.setswitchinterval(1e-4)
thread.start()
children = []
while len(children) < 20:
    children.append(os.fork())
    if not children[-1]:
        signal.alarm(int(sys.argv[2]))
        model.predict_proba(X)
        os._exit(0)
    time.sleep(0.001)
print(sum(os.waitpid(child, 0)[1] != 0 for child in children))
"""


@pytest.mark.slow
def test_fork_during_first_prediction_does_not_deadlock(tmp_path):
    model = make_small_mixture(random_state=0).fit(*make_dataset(200))
    model.predict_proba(make_dataset(20)[0])  # So that the children load kernels, and do not compile them.
    model.save(tmp_path / "model")
    command = [sys.executable, "-c", FIRST_PREDICTION_SCRIPT, tmp_path / "model", str(TIMEOUT_SECONDS // 2)]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "0\n"
