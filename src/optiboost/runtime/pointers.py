"""Pointer intrinsics for kernels.

Passing an array costs seven words, and indexing it a negative-index test; a pointer costs one word and no test.
An intrinsic's first parameter is Numba's typing context: a kernel calls `offset_pointer(address, n_elements)`.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import DTypeLike

from optiboost.runtime.modes import BOUNDS_CHECK_ENABLED, USE_NUMBA_INTERNALS
from optiboost.runtime.pointer_codegen import (
    INT32,
    INT64,
    emit_data_pointer,
    emit_element_address,
    emit_int_to_pointer,
    emit_pointer_offset,
    emit_raw_address,
    get_pointer_type,
)

if USE_NUMBA_INTERNALS:
    from optiboost.runtime.internals.packing import PackedStruct
    from optiboost.runtime.internals.tuple_refs import TupleRef, emit_tuple_ref

type Pointer = Any  # It exists only in compiled code, where it is indexed like a flat array.

CACHE_LINE_BYTES = 64


def allocate_aligned_zeros(size: int, dtype: DTypeLike) -> np.ndarray:
    """Allocate a 1-D array of `size` zeros, aligned to a cache line so that no vector spans two lines.

    Examples
    --------
    >>> allocate_aligned_zeros(3, "float32").ctypes.data % CACHE_LINE_BYTES
    0
    """
    n_bytes = size * np.dtype(dtype).itemsize
    padded = np.zeros(n_bytes + CACHE_LINE_BYTES, np.uint8)
    start = -padded.ctypes.data % CACHE_LINE_BYTES
    return padded[start : start + n_bytes].view(dtype)


def as_read_only(array: np.ndarray) -> np.ndarray:
    """Return a read-only view, so that writable and read-only inputs share one Numba type and one compilation.

    Examples
    --------
    >>> as_read_only(np.zeros(2)).flags.writeable
    False
    """
    view = array.view()
    view.flags.writeable = False
    return view


@intrinsic
def get_pointer(_: Any, array: Any) -> Any:
    """Return a pointer to the first element of a contiguous array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_data_pointer(context, builder, array, arguments[0])

    return get_pointer_type(array)(array), build


def _is_numeric_array(field_type: Any) -> bool:
    return isinstance(field_type, types.Array) and not isinstance(field_type.dtype, types.Record)


def _to_pointer_type(field_type: Any) -> Any:
    if isinstance(field_type, types.BaseNamedTuple):
        fields = [_to_pointer_type(member_type) for member_type in field_type]
        return types.BaseTuple.from_types(fields, field_type.instance_class)
    return get_pointer_type(field_type) if _is_numeric_array(field_type) else field_type


def _emit_pointer_fields(context: Any, builder: Any, field_type: Any, value: Any) -> Any:
    if isinstance(field_type, types.BaseNamedTuple):
        fields = [
            _emit_pointer_fields(context, builder, member_type, builder.extract_value(value, field_index))
            for field_index, member_type in enumerate(field_type)
        ]
        return context.make_tuple(builder, _to_pointer_type(field_type), fields)
    return emit_data_pointer(context, builder, field_type, value) if _is_numeric_array(field_type) else value


def pack_struct(named_tuple: tuple[Any, ...]) -> Any:
    """Pack a named tuple for repeated kernel calls, each of which would otherwise unbox all its arrays.

    Parameters
    ----------
    named_tuple : NamedTuple
        Its fields are contiguous arrays, scalars, None and nested named tuples of these.

    Returns
    -------
    object
        A kernel argument that keeps the arrays alive. A kernel may only pass it to `as_pointers`.
    """
    return (
        PackedStruct(named_tuple, _to_pointer_type) if USE_NUMBA_INTERNALS and not BOUNDS_CHECK_ENABLED else named_tuple
    )


@intrinsic
def as_pointers(_: Any, named_tuple: Any) -> Any:
    """Return `named_tuple` with each numeric array replaced by its pointer, recursively.

    The result's fields can be read by name until the caller returns. `named_tuple` may come from `pack_struct`.
    """
    if USE_NUMBA_INTERNALS and isinstance(named_tuple, TupleRef):
        return named_tuple(named_tuple), lambda context, builder, signature, arguments: arguments[0]
    result_type = _to_pointer_type(named_tuple)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        fields = _emit_pointer_fields(context, builder, named_tuple, arguments[0])
        if USE_NUMBA_INTERNALS:
            return emit_tuple_ref(builder, fields)
        context.nrt.incref(builder, result_type, fields)  # The caller decrefs any structured array.
        return fields

    return (TupleRef(result_type) if USE_NUMBA_INTERNALS else result_type)(named_tuple), build


@intrinsic
def cast_to_pointer(_: Any, address: Any, template_pointer: Any) -> Any:
    """Cast the integer `address` to the type of `template_pointer`. Its bounds are never checked."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_int_to_pointer(builder, *arguments)

    return template_pointer(types.int64, template_pointer), build


@intrinsic
def offset_pointer(_: Any, address: Any, n_elements: Any) -> Any:
    """Return the pointer `address + n_elements`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_pointer_offset(builder, *arguments)

    return address(address, types.intp), build


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Prefetch the cache line at `address`. An invalid address is harmless."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        byte_pointer = ir.IntType(8).as_pointer()
        function_type = ir.FunctionType(ir.VoidType(), [byte_pointer, INT32, INT32, INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=function_type)
        first_byte = builder.bitcast(emit_raw_address(builder, arguments[0]), byte_pointer)
        builder.call(function, [first_byte, INT32(0), INT32(3), INT32(1)])  # Read, maximum locality, data cache.

    return types.void(address), build


@intrinsic
def load_uint32(_: Any, address: Any, index: Any) -> Any:
    """Load four possibly unaligned bytes at `address[index]`, zero-extended to 64 bits."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        base, offset = arguments
        word = builder.load(emit_element_address(context, builder, base, offset, INT32), align=1, typ=INT32)
        return builder.zext(word, INT64)

    return types.int64(address, types.intp), build
