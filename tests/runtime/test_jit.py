"""Kernels compile on any Numba version, whatever the state of their cache."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import optiboost
from optiboost.runtime.modes import USE_NUMBA_INTERNALS
from optiboost.runtime.source_digest import compute_source_digest

PACKAGE_DIRECTORY = Path(optiboost.__file__).parent
TEST_DIRECTORY = Path(__file__).parent

KERNEL_SCRIPT = """
from numba.core import event
from intrinsic_kernels import find_lowest_bit

with event.install_recorder("numba:compile") as compilations:
    print(find_lowest_bit(12), find_lowest_bit(8), "compiled" if compilations.buffer else "loaded")
"""
FULL_DISK_PREAMBLE = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))\n"


def run_python(script, **environment):
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    process = subprocess.run(
        [sys.executable, "-c", script], cwd=TEST_DIRECTORY, env=environment, capture_output=True, text=True
    )
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout.strip()


@pytest.fixture(params=["0", "1"], ids=["default", "public"])
def run_script(request, tmp_path):
    return lambda script: run_python(script, NUMBA_CACHE_DIR=tmp_path, OPTIBOOST_PUBLIC_NUMBA=request.param)


def test_corrupt_cache_is_rebuilt(run_script, tmp_path):
    assert run_script(KERNEL_SCRIPT) == "2 3 compiled"
    for pattern, n_bytes_left in (("*.nbc", 0), ("*.nb[ci]", 20)):
        paths = list(tmp_path.rglob(pattern))
        assert paths
        for path in paths:
            os.truncate(path, n_bytes_left)
        assert run_script(KERNEL_SCRIPT) == "2 3 compiled"
    assert run_script(KERNEL_SCRIPT) == "2 3 loaded"


@pytest.mark.skipif(not USE_NUMBA_INTERNALS, reason="Numba's own cache has no checksum")
def test_modified_cache_file_is_recompiled(tmp_path):
    run_python(KERNEL_SCRIPT, NUMBA_CACHE_DIR=tmp_path)
    (path,) = tmp_path.rglob("*.nbc")
    content = bytearray(path.read_bytes())
    content[500:1000] = bytes(500)
    path.write_bytes(content)
    assert run_python(KERNEL_SCRIPT, NUMBA_CACHE_DIR=tmp_path) == "2 3 compiled"


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_kernel_compiles_on_full_disk(run_script, tmp_path):
    assert run_script(FULL_DISK_PREAMBLE + KERNEL_SCRIPT) == "2 3 compiled"
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_untested_numba_version_skips_overrides(tmp_path):
    script = f"import numba, sys; numba.__version__ = '9.0.0'\n{KERNEL_SCRIPT}\nprint(*sys.modules)"
    output = run_python(script, NUMBA_CACHE_DIR=tmp_path)
    assert output.startswith("2 3 compiled")
    assert "optiboost.runtime.jit" in output
    assert "optiboost.runtime.internals" not in output


def test_only_the_runtime_imports_numba():
    importers = [
        path
        for path in PACKAGE_DIRECTORY.rglob("*.py")
        if re.search(rb"(from|import) (numba|llvml)", path.read_bytes())
    ]
    assert {path.relative_to(PACKAGE_DIRECTORY).parts[0] for path in importers} == {"runtime"}


@pytest.mark.parametrize(("edited", "changes"), [("kernel", True), ("callee", True), ("deep", True), ("other", False)])
def test_source_digest_covers_only_transitive_imports(tmp_path, edited, changes):
    sources = {"kernel": "from optiboost.callee import f", "callee": "import optiboost.deep", "deep": "", "other": ""}

    def compute_digest(directory, sources):
        directory.mkdir()
        for name, source in sources.items():
            (directory / f"{name}.py").write_text(source)
        return compute_source_digest(directory / "kernel.py", directory)

    edited_sources = sources | {edited: sources[edited] + "\nLIMIT = 2"}
    assert (
        compute_digest(tmp_path / "before", sources) != compute_digest(tmp_path / "after", edited_sources)
    ) == changes


FIT_SCRIPT = """
import sys
import numpy as np
from scipy import sparse
sys.path.insert(0, "..")
from synthetic import make_dataset, make_small_mixture
from optiboost import OptimalBoostClassifier, Stump, Tree

X, y = make_dataset(300, n_classes=3, missing=0.05)
for model, table in (
    (make_small_mixture(random_state=0), X),
    (OptimalBoostClassifier(Stump(), 9, n_estimators=5, random_state=0), X),
    (OptimalBoostClassifier(Tree(4), 3, n_estimators=5, random_state=0), sparse.csr_array(np.where(X > 0, X, 0))),
):
    model.fit(table, y)
    print(model.predict_proba(table).tolist())
"""


@pytest.mark.skipif(USE_NUMBA_INTERNALS, reason="`make test-public` runs it, with the public kernels already cached")
@pytest.mark.slow
def test_public_numba_api_gives_same_models():
    expected, actual = (run_python(FIT_SCRIPT, OPTIBOOST_PUBLIC_NUMBA=flag).splitlines() for flag in "01")
    assert len(expected) == 3
    # Kernels that may reorder their sums can differ by rounding.
    np.testing.assert_allclose(list(map(json.loads, actual)), list(map(json.loads, expected)), atol=1e-6)
