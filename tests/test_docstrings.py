"""Everything public is in the reference, with a complete numpydoc docstring."""

import dataclasses
import inspect
import re
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Protocol

import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

from optiboost.learners.base import Learner

PUBLIC_MODULES = [
    "optiboost",
    *(f"optiboost.{name}" for name in ("dask", "evaluation", "plots", "tables", "theory", "workflows")),
]
REFERENCE = Path(__file__).parent.parent / "docs" / "reference.md"
DOCUMENTED_NAMES = re.findall(r"^ +~(optiboost\S+)$", REFERENCE.read_text("utf-8"), re.MULTILINE)

# numpydoc's completeness checks. Its other checks concern style.
NO_DOCSTRING = {"GL08", "SS01"}
INVALID_SECTIONS = {"GL06", "GL07"}
UNDESCRIBED_PARAMETERS = {"PR01", "PR02", "PR03", "PR04", "PR07", "PR10"}
UNDESCRIBED_RESULT = {"RT01", "YD01"}
REQUIRED = NO_DOCSTRING | INVALID_SECTIONS | UNDESCRIBED_PARAMETERS | UNDESCRIBED_RESULT


def find_docstring_errors(name, codes=REQUIRED):
    result = validate(name)
    if "Yields\n" in result["docstring"]:
        codes = codes - {"RT01"}  # It returns a generator.
    return [f"{name}: {message}" for code, message in result["errors"] if code in codes]


def get_documented_names(obj, section):
    entries = NumpyDocString(inspect.getdoc(obj))[section]
    return {name for entry in entries for name in entry.name.split(", ")}


def is_result_class(obj):
    """Return whether `obj` is a result class, which users read but do not construct."""
    has_fields = dataclasses.is_dataclass(obj) or hasattr(obj, "_fields")
    return has_fields and not get_documented_names(obj, "Parameters")


def get_public_members(cls):
    """Return public methods and properties, except those that scikit-learn adds or only the boosting loop calls."""
    if issubclass(cls, Learner):
        return set()
    optiboost_bases = [base for base in cls.__mro__ if base.__module__.startswith("optiboost")]
    members = {
        name
        for base in optiboost_bases
        for name, member in vars(base).items()
        if not name.startswith("_") and (inspect.isfunction(member) or isinstance(member, property | classmethod))
    }
    # A dataclass field whose default is a function is a parameter, not a method.
    return members - {field.name for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else members


@pytest.mark.parametrize("module", PUBLIC_MODULES)
def test_reference_lists_all_public_names(module):
    assert {f"{module}.{name}" for name in import_module(module).__all__} <= set(DOCUMENTED_NAMES)


@pytest.mark.parametrize("name", DOCUMENTED_NAMES)
def test_public_docstring_is_complete(name):
    obj = resolve_name(name)
    if is_result_class(obj):
        fields = {field for field in inspect.signature(obj).parameters if not field.startswith("_")}
        assert fields <= get_documented_names(obj, "Attributes")
        assert find_docstring_errors(name, NO_DOCSTRING | INVALID_SECTIONS) == []
    elif inspect.isclass(obj) and issubclass(obj, Exception):
        assert find_docstring_errors(name) == []
    elif Protocol in getattr(obj, "__bases__", ()):
        assert find_docstring_errors(name, NO_DOCSTRING | INVALID_SECTIONS | {"EX01"}) == []
    else:
        assert find_docstring_errors(name, REQUIRED | {"EX01"}) == []


@pytest.mark.parametrize("name", [name for name in DOCUMENTED_NAMES if inspect.isclass(resolve_name(name))])
def test_every_method_and_attribute_is_described(name):
    cls = resolve_name(name)
    attributes = get_documented_names(cls, "Attributes")
    assert [
        error
        for member in sorted(get_public_members(cls) - attributes)
        for error in find_docstring_errors(f"{name}.{member}")
    ] == []
    if hasattr(cls, "fit"):
        assert "classes_" in attributes
