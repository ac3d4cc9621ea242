"""Pack a named tuple into a struct once, in Python, so that each kernel call passes only its address."""

import struct
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import NativeValue, typeof_impl, unbox
from numba.np.numpy_support import as_dtype

from optiboost.runtime.internals.tuple_refs import TupleRef

_layout_cache: dict[tuple[Any, ...], tuple[TupleRef, struct.Struct]] = {}


class PackedStruct:
    """A kernel argument whose Numba type is a `TupleRef`.

    Parameters
    ----------
    named_tuple : NamedTuple
        A reference is held, to keep its arrays alive.
    to_pointer_type : callable
        Maps the Numba type of `named_tuple` to the type of the packed struct.
    """

    def __init__(self, named_tuple: tuple[Any, ...], to_pointer_type: Callable[[Any], Any]) -> None:
        values: list[Any] = []
        type_keys: list[Any] = []
        _flatten_fields(named_tuple, values, type_keys)
        key = tuple(type_keys)
        if key not in _layout_cache:  # Numba's `typeof` is slow.
            struct_type = to_pointer_type(numba.typeof(named_tuple))
            _layout_cache[key] = TupleRef(struct_type), struct.Struct(_build_struct_format(struct_type))
        self._numba_type_, layout = _layout_cache[key]
        self._constructor_args = named_tuple, to_pointer_type
        self._buffer = np.frombuffer(layout.pack(*values), np.uint8)
        self.address = self._buffer.ctypes.data

    def __reduce__(self) -> tuple[Any, ...]:
        return PackedStruct, self._constructor_args  # Repack: the copied arrays have different addresses.


@typeof_impl.register(PackedStruct)
def _get_numba_type(packed_struct: PackedStruct, _: Any) -> TupleRef:
    # Numba's fallback imports a module outside its compiler lock. A child forked during that import would deadlock.
    return packed_struct._numba_type_


@unbox(TupleRef)
def _unbox_tuple_ref(tuple_ref: TupleRef, packed_struct: Any, unbox_context: Any) -> NativeValue:
    address_object = unbox_context.pyapi.object_getattr_string(packed_struct, "address")
    address = unbox_context.pyapi.long_as_voidptr(address_object)
    unbox_context.pyapi.decref(address_object)
    return NativeValue(address)


def _flatten_fields(fields: tuple[Any, ...], values: list[Any], type_keys: list[Any]) -> None:
    """Append the struct's scalars to `values`, and everything that determines its type to `type_keys`."""
    type_keys += (type(fields), len(fields))
    for field in fields:
        if isinstance(field, np.ndarray):
            if field.dtype.names is None:
                values.append(field.ctypes.data)
                type_keys.append((field.dtype,))
            else:  # Numba's array struct: meminfo and parent (unused), nitems, itemsize, data, shape and strides.
                values += (0, 0, field.size, field.itemsize, field.ctypes.data, *field.shape, *field.strides)
                type_keys.append((field.dtype, field.ndim, field.flags.num))
        elif isinstance(field, tuple):
            _flatten_fields(field, values, type_keys)
        else:
            values.append(0 if field is None else field)
            type_keys.append(type(field))


def _build_struct_format(numba_type: Any) -> str:
    """Return the `struct` format string for the memory layout of `numba_type`."""
    if isinstance(numba_type, types.BaseTuple):
        fields = "".join(map(_build_struct_format, numba_type))
        # Like a C struct, a tuple is aligned and padded to the size of its largest scalar.
        alignment = "0" + max(fields.replace("0", ""), key=struct.calcsize, default="b")
        return alignment + fields + alignment
    if isinstance(numba_type, types.Array):
        return "PPnnP" + "nn" * numba_type.ndim
    if isinstance(numba_type, types.CPointer | types.NoneType):
        return "P"
    return as_dtype(numba_type).char
