"""Serialization of a model's arrays and scalars. Kernels do not check bounds, so every value read is validated."""

import itertools
import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from optiboost.runtime.memo import Memo

_DTYPE_NAMES = ("bool", "int8", "int16", "int32", "int64", "float16", "float32", "float64")
_DTYPES_BY_NAME = {name: np.dtype(name).newbyteorder("<") for name in _DTYPE_NAMES}
_NAMES_BY_DTYPE = {dtype: name for name, dtype in _DTYPES_BY_NAME.items()}
_FLOAT16_MAX = float(np.finfo(np.float16).max)
_FLOAT16_EXPONENT_MASK = 0x7C00  # Only infinity and NaN have all of these bits set.


def check_condition(condition: object, message: str) -> None:
    """Raise `ValueError(message)` if `condition` is false."""
    if not condition:
        raise ValueError(message)


def validate_integer(value: Any, name: str, min_value: int = 0, max_value: int = 2**63 - 1) -> int:
    """Return the manifest value `value`, after validating that it is an integer in [`min_value`, `max_value`]."""
    check_condition(type(value) is int and min_value <= value <= max_value, f"{name} is out of range")
    return value


def validate_float(value: Any, name: str, min_value: float = -1e300, max_value: float = 1e300) -> float:
    """Return the manifest value `value`, after validating that it is a number in [`min_value`, `max_value`]."""
    check_condition(type(value) in (int, float) and min_value <= value <= max_value, f"{name} is out of range")
    return float(value)


def make_pickle_required_error(description: str) -> ValueError:
    """Create the error for an object that can be pickled but not stored in a model file."""
    return ValueError(
        f"A model file cannot hold {description}, since it stores data and no code. "
        f"Save this model with pickle or joblib."
    )


class ArrayWriter:
    """Collects a model's arrays and third-party objects. The manifest references each by its index.

    Parameters
    ----------
    for_pickle : bool, default=False
        Whether the model is being pickled. Unlike a model file, a pickle can store objects of any class.

    Attributes
    ----------
    arrays : list of ndarray
    objects : list
    memo : Memo
        Cache of the entries that several components share, so that each is written once.
    """

    def __init__(self, for_pickle: bool = False) -> None:
        self.arrays: list[np.ndarray] = []
        self.objects: list[object] = []
        self.memo = Memo()
        self._for_pickle = for_pickle
        self._shared_indices: list[int] = []

    def add(self, array: ArrayLike) -> int:
        """Store `array` and return its index. Integers are stored in the narrowest dtype that represents them."""
        array = np.asarray(array)
        dtype = array.dtype
        if dtype.kind in "iu":
            array_min, array_max = _find_min_max(array) if array.size else (0, 0)
            dtype = np.min_scalar_type(min(array_min, -1 - array_max, -1))
        self.arrays.append(np.asarray(array, dtype.newbyteorder("<"), order="C"))
        return len(self.arrays) - 1

    def add_shared(self, array: np.ndarray) -> int:
        """Like `add`, but equal arrays are stored once."""
        for index in self._shared_indices:
            if np.array_equal(self.arrays[index], array):
                return index
        self._shared_indices.append(self.add(array))
        return self._shared_indices[-1]

    def add_object(self, value: object, description: str) -> int:
        """Store `value` for pickling and return its index. For a model file, raise an error naming `description`."""
        if not self._for_pickle:
            raise make_pickle_required_error(description)
        self.objects.append(value)
        return len(self.objects) - 1

    def get_layout(self) -> list[Any]:
        """Return the dtype and shape of each array, as `ArrayReader` expects them."""
        return [[_NAMES_BY_DTYPE[array.dtype], array.shape] for array in self.arrays]

    def get_buffers(self) -> list[memoryview]:
        """Return the bytes of each array. Their concatenation is the `buffer` of `ArrayReader`."""
        return [array.ravel().view(np.uint8).data for array in self.arrays if array.size]


class ArrayReader:
    """Reads the arrays of a stored model, and validates the dtype, shape and value range of each.

    Parameters
    ----------
    layout : list
        The dtype and shape of each array.
    buffer : bytes
        The concatenated bytes of the arrays.
    objects : sequence, default=()
        The third-party objects of a pickle. A model file has none.

    Attributes
    ----------
    memo : Memo
        Cache of the entries that several components share, so that each is read once.
    """

    def __init__(self, layout: list[Any], buffer: bytes, objects: Sequence[object] = ()) -> None:
        self.memo = Memo()
        self._arrays: dict[int, np.ndarray] = {}
        self._shared_arrays: dict[int, np.ndarray] = {}
        self._objects = objects
        self._unused_indices = itertools.count(len(layout))
        max_length = len(buffer) + 2**24  # An array of size zero can still have a long axis.
        offset = 0
        for index, (type_name, shape) in enumerate(layout):
            dtype = _DTYPES_BY_NAME[type_name]
            for length in shape:
                validate_integer(length, "an array's length", 0, max_length)
            size = math.prod(shape)
            check_condition(
                offset + size * dtype.itemsize <= len(buffer), f"array {index} extends past the end of the buffer"
            )
            self._arrays[index] = np.ndarray(shape, dtype, buffer, offset)
            offset += size * dtype.itemsize
        check_condition(offset == len(buffer), f"the arrays occupy {offset} bytes, but the buffer has {len(buffer)}")

    def add(self, array: np.ndarray) -> int:
        """Add an array that the upgrade of an older format computed, and return its index."""
        self._arrays[index := next(self._unused_indices)] = array
        return index

    def read_array(
        self,
        entry: dict[str, Any],
        name: str,
        dtype: DTypeLike,
        shape: tuple[int | None, ...] | None = (None,),
        min_value: float = -1e300,
        max_value: float = 1e300,
    ) -> np.ndarray:
        """Read the array that `entry[name]` references.

        Each array can be read only once, so a small file cannot expand into a huge model.

        Parameters
        ----------
        entry : dict
            An entry of the manifest.
        name : str
        dtype : data type
            The stored dtype may be narrower.
        shape : tuple or None, default=(None,)
            A length of None matches any length, and `shape=None` matches any shape.
        min_value, max_value : float
            Inclusive bounds on the values. NaN is always rejected.

        Returns
        -------
        ndarray
            A copy, which is aligned and writable, as kernels expect.
        """
        check_condition(entry[name] in self._arrays, f"{name!r} references a missing or already used array")
        array = self._arrays.pop(entry[name])
        dtype = np.dtype(dtype)
        check_condition(_can_widen_dtype(array.dtype, dtype), f"{name!r} has an invalid dtype")
        check_condition(shape is None or _has_shape(array, shape), f"{name!r} has an invalid shape {array.shape}")
        if dtype.kind == "b":
            return array.view(np.uint8) != 0
        array = array.astype(dtype)
        check_condition(_is_in_range(array, min_value, max_value), f"{name!r} is out of range")
        return array

    def read_shared_mask(self, entry: dict[str, Any], name: str) -> np.ndarray:
        """Read a boolean matrix stored by `ArrayWriter.add_shared`, which several entries may reference."""
        if entry[name] not in self._shared_arrays:
            self._shared_arrays[entry[name]] = self.read_array(entry, name, bool, (None, None))
        return self._shared_arrays[entry[name]]

    def read_object(self, index: int) -> Any:
        """Return the object that `ArrayWriter.add_object` stored at `index`."""
        check_condition(self._objects, "it refers to an object that only a pickle can hold")
        return self._objects[index]


@cache
def _can_widen_dtype(stored: np.dtype, expected: np.dtype) -> bool:
    return stored.kind == expected.kind and np.can_cast(stored, expected)


def _has_shape(array: np.ndarray, shape: tuple[int | None, ...]) -> bool:
    if array.shape == shape:
        return True
    if array.ndim != len(shape):
        return False
    return all(expected in (None, actual) for expected, actual in zip(shape, array.shape, strict=True))


def _find_min_max(array: np.ndarray) -> tuple[Any, Any]:
    """Return the minimum and maximum, or NaN if `array` contains NaN. NumPy's argmin is faster than its min."""
    return array.item(array.argmin()), array.item(array.argmax())


def _is_in_range(array: np.ndarray, min_value: float, max_value: float) -> bool:
    if not array.size:
        return True
    if array.dtype == np.float16:  # NumPy's float16 comparisons are slow, so test the exponent bits where possible.
        if -np.inf < min_value <= -_FLOAT16_MAX and _FLOAT16_MAX <= max_value < np.inf:
            return bool((array.view(np.uint16) & _FLOAT16_EXPONENT_MASK).max() < _FLOAT16_EXPONENT_MASK)
        array = array.astype(np.float32)
    array_min, array_max = _find_min_max(array)
    return min_value <= array_min and array_max <= max_value
