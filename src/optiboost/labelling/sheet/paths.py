"""The files that belong to a sheet, and their protection from being overwritten.

`optiboost --help` imports this module, so it must not import NumPy.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

_UNSUPPORTED_SUFFIXES = (".xls", ".ods", ".parquet", ".gz", ".json", ".sqlite")


@dataclass(frozen=True)
class SheetPaths:
    """The names are independent of the sheet's extension, so that the sheet can be saved in another format."""

    sheet: Path

    def __post_init__(self) -> None:
        if not self.sheet.exists() and self.sheet.suffix.lower() in _UNSUPPORTED_SUFFIXES:
            raise ValueError(f"the sheet {self.sheet} must be a CSV, TSV or xlsx file")

    @property
    def label_log(self) -> Path:
        """The log of a project that trains a model."""
        return self.sheet.with_suffix(".optiboost.json")

    @property
    def review_log(self) -> Path:
        return self.sheet.with_suffix(".optiboost.sqlite")

    @property
    def cache_directory(self) -> Path:
        return self.sheet.with_suffix(".optiboost.cache")


def validate_pool_path(pool_path: str, store_paths: Iterable[Path]) -> None:
    """Raise `ValueError` if the pool is one of the files that store the labels."""
    if any(_is_same_file(Path(pool_path), path) for path in store_paths):
        raise ValueError(f"the pool {pool_path} cannot also store the labels; choose another name for the sheet")


def validate_distinct_path(action: str, path: str | os.PathLike[str], inputs: Mapping[str, Iterable[Path]]) -> None:
    """Raise `ValueError` if `path` is one of the files in `inputs`, whose keys describe them."""
    for description, input_paths in inputs.items():
        if any(_is_same_file(Path(path), input_path) for input_path in input_paths):
            raise ValueError(f"{action} {path} would overwrite the {description}; choose another name")


def _is_same_file(first: Path, second: Path) -> bool:
    return first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()
