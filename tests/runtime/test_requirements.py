"""The requirements in pyproject.toml agree with the code that depends on them."""

import sys
import tomllib
from pathlib import Path

import numba
import pytest
from packaging.requirements import Requirement

from optiboost import OptimalBoostClassifier
from optiboost.runtime.modes import IS_TESTED_NUMBA, TESTED_NUMBA_VERSION
from optiboost.runtime.optional_dependencies import import_optional

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]


def find_requirement(name, lines):
    (requirement,) = [requirement for requirement in map(Requirement, lines) if requirement.name == name]
    return requirement


def test_overrides_apply_to_the_installed_numba():
    assert IS_TESTED_NUMBA, f"Numba {numba.__version__} is installed, but the overrides need {TESTED_NUMBA_VERSION}.x"


def test_only_the_tested_minor_version_of_numba_is_allowed():
    specifier = find_requirement("numba", PROJECT["dependencies"]).specifier
    major, minor = map(int, TESTED_NUMBA_VERSION.split("."))
    assert f"{major}.{minor}.99" in specifier
    assert f"{major}.{minor - 1}.99" not in specifier
    assert f"{major}.{minor + 1}.0" not in specifier


@pytest.mark.parametrize("minor_version", [14, 15])
def test_install_is_advised_only_where_it_provides_onnxruntime(monkeypatch, minor_version):
    marker = find_requirement("onnxruntime", PROJECT["optional-dependencies"]["embeddings"]).marker
    is_installable = marker.evaluate({"python_version": f"3.{minor_version}"})
    with monkeypatch.context() as patch, pytest.raises(ImportError) as raised:
        patch.setitem(sys.modules, "onnxruntime", None)
        patch.setattr(sys, "version_info", (3, minor_version, 0))
        import_optional("onnxruntime", "embeddings")
    assert ('pip install ".[embeddings]"' in str(raised.value)) == is_installable
    assert ("needs Python 3.14" in str(raised.value)) != is_installable


def test_missing_onnxruntime_is_reported_before_a_transformers_weights_are_read(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    (tmp_path / "tokenizer.json").write_text("{}")
    model = OptimalBoostClassifier(text_model=tmp_path, text_features=["message"])
    with pytest.raises(ImportError, match="package onnxruntime"):
        model.fit({"message": [f"ticket number {index}" for index in range(40)]}, [0, 1] * 20)
