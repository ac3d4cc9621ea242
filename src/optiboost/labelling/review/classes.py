"""The mapping between a review's labels and class indices, which grows as new classes appear."""

from collections.abc import Hashable, Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from optiboost.bounds.finite_pool import NO_LABEL
from optiboost.data.columns import factorize_cells, to_object_array
from optiboost.data.normalization import is_missing
from optiboost.runtime import limits


def read_values(values: Any, count: int, name: str) -> list[Any]:
    """Return a list of `count` Python scalars. None stands for that many missing values."""
    if values is None:
        return [None] * count
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    # NumPy would turn a NaN among strings into "nan", and a nullable integer column into floats.
    array = np.asarray(values) if isinstance(values, np.ndarray) else np.asarray(values, object)
    if array.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"{name} must have {count:,} values, with NaN or None where one is unknown, but its shape is {array.shape}."
        )
    return (array.astype("M8[us]") if array.dtype.kind == "M" else array).ravel().tolist()


def normalize_label(label: Any, name: str) -> Hashable:
    """Return None for a missing label. A float becomes an integer, since NaN forces integer labels into floats."""
    if isinstance(label, np.generic):
        label = label.item()
    if is_missing(label) or label == "":
        return None
    if isinstance(label, float):
        if not label.is_integer():
            raise ValueError(f"{name} contains {label!r}. Classes cannot be fractions; pass them as strings.")
        return int(label)
    return label


class ClassIndex:
    """Indices are assigned in order of appearance and never change."""

    def __init__(self, values: Iterable[Hashable] = (), is_closed: bool = False) -> None:
        self.values: list[Hashable] = []
        self.is_closed = is_closed  # Whether `classes=` declared all of them.
        self._indices: dict[Hashable, int] = {}
        self.extend(values)

    def __len__(self) -> int:
        return len(self.values)

    def extend(self, values: Iterable[Hashable]) -> None:
        for value in values:
            if value is None or value in self._indices:
                raise ValueError(f"classes must be distinct and not missing, but contains {value!r}.")
            self._indices[value] = len(self.values)
            self.values.append(value)

    def encode(self, labels: Sequence[Any], name: str, positive_class: Hashable) -> tuple[np.ndarray, list[Hashable]]:
        """Return the labels' indices, and the new classes that `extend` must append for those to be valid."""
        codes, distinct = factorize_cells(labels)
        distinct = [normalize_label(label, name) for label in distinct]
        new_values = [label for label in dict.fromkeys(distinct) if label is not None and label not in self._indices]
        if new_values:
            self._validate_new_values(new_values, name, positive_class)
        new_indices = {None: NO_LABEL} | {value: len(self) + offset for offset, value in enumerate(new_values)}
        indices = [new_indices[label] if label in new_indices else self._indices[label] for label in distinct]
        return np.array(indices, np.int32)[codes], new_values

    def _validate_new_values(self, new_values: list[Hashable], name: str, positive_class: Hashable) -> None:
        if self.is_closed:
            raise ValueError(
                f"{name} contains {new_values[0]!r}, which is not one of the {len(self):,} declared classes."
            )
        limits.check_class_count(len(self) + len(new_values), is_numeric=False)
        # A second spelling of the positive class would count as negative, and make the recall bound false.
        by_text = {str(value): value for value in self.values}
        for value in new_values:
            other = by_text.setdefault(str(value), value)
            if positive_class is not None and str(value).strip().casefold() == str(positive_class).strip().casefold():
                other = positive_class
            if other != value:
                raise ValueError(
                    f"{name} contains {value!r}, but the review already has the class {other!r}. Use one spelling "
                    "and type for each class, or declare both with classes=."
                )

    def decode(self, indices: np.ndarray) -> np.ndarray:
        """Return the labels. If any index is `NO_LABEL`, the array holds objects, with None there."""
        is_plain = all(isinstance(value, Real) for value in self.values)
        if is_plain and (indices != NO_LABEL).all():
            return np.array(self.values)[indices]
        return to_object_array([*self.values, None])[indices]

    def compute_sort_order(self) -> list[int]:
        """Return the indices in declared order, or else sorted by label."""
        if self.is_closed:
            return list(range(len(self)))
        keys = [(0, value) if isinstance(value, Real) else (1, str(value)) for value in self.values]
        return sorted(range(len(self)), key=keys.__getitem__)
