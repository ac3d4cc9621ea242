"""Parameters and labels as JSON, with their types.

Native JSON values are stored unchanged. Any other value is an object with one key, which names its type. Only the
types listed here are ever constructed from a file.
"""

import datetime
import math
import os
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from optiboost.data.columns import is_pandas
from optiboost.learners.registry import LEARNERS, get_learner_class
from optiboost.learners.toolkit.arrays import ArrayReader, ArrayWriter, check_condition, make_pickle_required_error

_SKLEARN_TREES = ("DecisionTreeClassifier", "ExtraTreeClassifier")  # AdaBoostClassifier fits these with `Tree`.
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
_ARRAY_KINDS = "biufUSOMm"
_MAX_LABEL_BYTES = 1 << 16


class _TextCodec(NamedTuple):
    value_type: type
    to_text: Callable[[Any], str]
    from_text: Callable[[str], Any]


_TEXT_CODECS = {
    "float": _TextCodec(float, repr, float),
    "bytes": _TextCodec(bytes, bytes.hex, bytes.fromhex),
    "decimal": _TextCodec(Decimal, str, Decimal),
    "datetime": _TextCodec(datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": _TextCodec(datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": _TextCodec(datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
}


def _find_learner_class(name: str) -> Any:
    if name in _SKLEARN_TREES:
        from sklearn import tree

        return getattr(tree, name)
    return get_learner_class(name) if name in LEARNERS else None


def encode_parameters(parameters: Mapping[str, Any], writer: ArrayWriter) -> dict[str, Any]:
    return {name: encode_value(value, writer) for name, value in parameters.items()}


def decode_parameters(entry: dict[str, Any], reader: ArrayReader) -> dict[str, Any]:
    return {name: decode_value(value, reader) for name, value in entry.items()}


def encode_value(value: Any, writer: ArrayWriter) -> Any:
    """Convert `value` to a JSON-serializable form."""
    if isinstance(value, np.generic):
        value = value.item()
    elif isinstance(value, os.PathLike):
        value = os.fspath(value)
    value_type = type(value)
    if value is None or value_type in (bool, int, str) or (value_type is float and math.isfinite(value)):
        return value
    if value_type is list:
        return [encode_value(item, writer) for item in value]
    if value_type in (tuple, range, set):
        return {"set" if value_type is set else "tuple": encode_value(list(value), writer)}
    if isinstance(value, Mapping):
        return {"dict": [encode_value([key, item], writer) for key, item in value.items()]}
    if isinstance(value, np.ndarray) or any(is_pandas(value, name) for name in ("Index", "Series", "DataFrame")):
        return {"array": _encode_array(np.asarray(value), writer)}
    if isinstance(value, np.random.RandomState):
        return {"random_state": encode_value(value.get_state(legacy=False), writer)}
    if isinstance(value, np.random.Generator):
        return {"generator": encode_value(value.bit_generator.state, writer)}
    if value_type is _find_learner_class(value_type.__name__):
        return {"learner": [value_type.__name__, encode_parameters(value.get_params(deep=False), writer)]}
    for name, codec in _TEXT_CODECS.items():
        if isinstance(value, codec.value_type):
            return {name: codec.to_text(value)}
    raise make_pickle_required_error(f"a {value_type.__name__}")


def _encode_array(array: np.ndarray, writer: ArrayWriter) -> dict[str, Any]:
    entry: dict[str, Any] = {"dtype": array.dtype.str}
    if array.ndim > 1 and array.dtype.kind in "iuf" and (np.abs(array) == 1).all():
        return entry | {"positive": writer.add_shared(array > 0)}  # FiniteClass's matrix
    if array.dtype.kind not in _ARRAY_KINDS or array.ndim != 1:
        raise make_pickle_required_error(f"an array of shape {array.shape} and type {array.dtype}")
    if array.dtype.itemsize > _MAX_LABEL_BYTES:
        entry["dtype"] = np.dtype(object).str
    items = array.astype(np.int64) if array.dtype.kind in "Mm" else array
    return entry | {"items": encode_value(items.tolist(), writer)}


def _decode_array(entry: dict[str, Any], reader: ArrayReader) -> np.ndarray:
    dtype = np.dtype(str(entry["dtype"]))
    check_condition(dtype.kind in _ARRAY_KINDS and dtype.itemsize <= _MAX_LABEL_BYTES, "an array has an unknown type")
    if "positive" in entry:
        check_condition(dtype.kind in "iuf", "a matrix of hypotheses is not numeric")
        positive = reader.read_shared_mask(entry, "positive")
        return (2 * positive.view(np.int8) - 1).astype(dtype)
    items = decode_value(entry["items"], reader)
    check_condition(len(items) * dtype.itemsize <= 1 << 30, "an array is too large")
    return np.fromiter(items, np.int64 if dtype.kind in "Mm" else dtype, len(items)).astype(dtype)


def _decode_learner(name: str, parameters: dict[str, Any], reader: ArrayReader) -> Any:
    learner = _find_learner_class(name)
    check_condition(learner is not None, f"the weak learner {name!r} is unknown")
    if name in _SKLEARN_TREES:  # Their parameters differ between versions, except those that optiboost uses.
        parameters = {key: parameters[key] for key in parameters.keys() & learner().get_params()}
    return learner(**decode_parameters(parameters, reader))


def _restore_bit_generator(state: dict[str, Any]) -> Any:
    check_condition(state["bit_generator"] in _BIT_GENERATORS, "the random generator is unknown")
    bit_generator = getattr(np.random, state["bit_generator"])(0)
    # NumPy uses these as buffer indices without bounds checks.
    check_condition(0 <= state["state"].get("pos", 0) <= 624, "the random generator's position is out of range")
    check_condition(0 <= state.get("buffer_pos", 0) <= 4, "the random generator's position is out of range")
    bit_generator.state = state
    return bit_generator


def decode_value(entry: Any, reader: ArrayReader) -> Any:
    """Invert `encode_value`."""
    if isinstance(entry, list):
        return [decode_value(item, reader) for item in entry]
    if not isinstance(entry, dict):
        return entry
    ((type_name, content),) = entry.items()
    match type_name:
        case "tuple" | "set" | "dict":
            return {"tuple": tuple, "set": set, "dict": dict}[type_name](decode_value(content, reader))
        case "array":
            return _decode_array(content, reader)
        case "object":
            return reader.read_object(content)
        case "generator":
            return np.random.Generator(_restore_bit_generator(decode_value(content, reader)))
        case "random_state":
            state = decode_value(content, reader)
            generator = np.random.RandomState(_restore_bit_generator(state))
            generator.set_state(state)
            return generator
        case "learner":
            name, parameters = content
            return _decode_learner(name, parameters, reader)
    return _TEXT_CODECS[type_name].from_text(content)
