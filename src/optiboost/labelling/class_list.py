"""The declared classes of a labelling project."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from optiboost.data.errors import TableError, format_value, format_values
from optiboost.data.normalization import normalize_strings
from optiboost.labelling.label_normalization import SKIP_MARKER, normalize_label
from optiboost.runtime.validation import ParameterError

type ClassList = Iterable[str] | Mapping[str, str] | os.PathLike[str]


def read_class_list(classes: ClassList | None, keep_case: bool) -> dict[str, str]:
    """Map each label to its description. A path names a file with one `label` or `label: description` per line."""
    if classes is None:
        return {}
    if isinstance(classes, os.PathLike):
        pairs = _read_class_file(Path(classes))
    else:
        pairs = list(classes.items()) if isinstance(classes, Mapping) else [(label, "") for label in classes]
    if isinstance(classes, str) or not all(isinstance(text, str) for pair in pairs for text in pair):
        raise ParameterError(f"The 'classes' parameter must be a list or dict of strings, or a Path. Got {classes!r}.")
    labels = normalize_strings([label for label, _ in pairs])
    label_by_key: dict[str, str] = {}
    for label in labels:
        key = normalize_label(label, keep_case)
        if key in ("", SKIP_MARKER):
            raise TableError(f"{format_value(label)} cannot be a class, since it marks a row without a label")
        if key in label_by_key:
            raise TableError(f"the classes {format_values([label_by_key[key], label])} are the same; list each once")
        label_by_key[key] = label
    if len(labels) < 2:
        raise TableError(f"at least two classes must be listed, but there are {len(labels)}")
    return {label: description.strip() for label, (_, description) in zip(labels, pairs, strict=True)}


def build_undeclared_label_error(label: str, location: str, classes: Iterable[str]) -> TableError:
    return TableError(
        f"the label {format_value(label)} ({location}) is not one of the classes {format_values(classes, 12)}. "
        f"Correct it, type {SKIP_MARKER} to skip the row, or add it to --classes. The sheet is unchanged"
    )


def _read_class_file(path: Path) -> list[tuple[str, str]]:
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise TableError(f"{path} is not UTF-8 text; save the list of classes as UTF-8") from None
    fields = (re.split("\t" if "\t" in line else ": ", line, maxsplit=1) for line in map(str.strip, lines) if line)
    return [(label, "".join(description)) for label, *description in fields]
