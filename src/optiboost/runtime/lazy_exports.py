"""Public names that a package imports on first use."""

import ast
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any


def create_lazy_exports(
    package: str, init_path: str
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """Return `__getattr__`, `__dir__` and `__all__` for the names that the package's `__init__.pyi` imports."""
    module_by_name = {
        alias.name: statement.module
        for statement in ast.parse(Path(init_path).with_suffix(".pyi").read_bytes()).body
        if isinstance(statement, ast.ImportFrom) and statement.module
        for alias in statement.names
    }

    def import_name(name: str) -> Any:
        if name not in module_by_name:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(module_by_name[name]), name)

    return import_name, lambda: list(module_by_name), list(module_by_name)
