"""Test dependencies that cannot be installed on every supported Python version."""

import sys
from importlib import import_module

import pytest


def import_onnxruntime():
    """Return the module. If it is missing, skip the calling test or module on Python 3.15+, and fail on 3.14."""
    __tracebackhide__ = True
    if sys.version_info >= (3, 15):
        return pytest.importorskip("onnxruntime", reason="onnxruntime needs Python 3.14")
    return import_module("onnxruntime")
