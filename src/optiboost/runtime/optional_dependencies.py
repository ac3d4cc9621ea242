"""Optional dependencies."""

import sys
from importlib import import_module
from types import ModuleType


def import_optional(module_name: str, extra: str) -> ModuleType:
    """Import an optional dependency, or raise an ImportError that names the optiboost `extra` to install."""
    try:
        return import_module(module_name)
    except ModuleNotFoundError as error:
        if error.name == "onnxruntime" and sys.version_info >= (3, 15):  # As the marker in pyproject.toml.
            raise ImportError(
                "This needs the package onnxruntime, which needs Python 3.14: it has no build for Python "
                f"{sys.version_info[0]}.{sys.version_info[1]}. Use optiboost and its extra {extra!r} on Python 3.14.",
                name=error.name,
            ) from None
        raise ImportError(
            f"This needs the package {(error.name or module_name).partition('.')[0]}, which is not installed. "
            f'In a clone of optiboost, run: pip install ".[{extra}]"',
            name=error.name,
        ) from None
