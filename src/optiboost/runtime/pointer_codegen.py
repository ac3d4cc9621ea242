"""LLVM code generation for creating and dereferencing pointers, with optional bounds checks.

With `NUMBA_BOUNDSCHECK=1`, a pointer also carries the address range of its source array.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from optiboost.runtime.modes import BOUNDS_CHECK_ENABLED

INT32 = ir.IntType(32)
INT64 = ir.IntType(64)


class _CheckedPointer(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"CheckedPointer({dtype})")


@register_model(_CheckedPointer)
class _CheckedPointerModel(models.StructModel):
    def __init__(self, manager: Any, pointer: _CheckedPointer) -> None:
        fields = [("address", types.CPointer(pointer.dtype)), ("start", types.uint64), ("stop", types.uint64)]
        super().__init__(manager, pointer, fields)


def get_pointer_type(array_type: Any) -> Any:
    """Return the Numba type of a pointer into an array of `array_type`."""
    dtype = types.uint8 if array_type.dtype == types.boolean else array_type.dtype  # A boolean is a byte.
    return _CheckedPointer(dtype) if BOUNDS_CHECK_ENABLED else types.CPointer(dtype)


def emit_data_pointer(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    """Emit a pointer to the first element of a contiguous array."""
    fields = cgutils.create_struct_proxy(array_type)(context, builder, value=array)
    if not BOUNDS_CHECK_ENABLED:
        return fields.data
    start = builder.ptrtoint(fields.data, INT64)
    stop = builder.add(start, builder.mul(fields.nitems, fields.itemsize))
    return cgutils.pack_struct(builder, [fields.data, start, stop])


def emit_int_to_pointer(builder: Any, address: Any, template_pointer: Any) -> Any:
    """Cast `address` to the type of `template_pointer`. The source array is unknown, so bounds are not checked."""
    pointer = builder.inttoptr(address, emit_raw_address(builder, template_pointer).type)
    return cgutils.pack_struct(builder, [pointer, INT64(0), INT64(-1)]) if BOUNDS_CHECK_ENABLED else pointer


def emit_raw_address(builder: Any, pointer: Any) -> Any:
    """Emit the LLVM pointer inside `pointer`, without its bounds."""
    return builder.extract_value(pointer, 0) if BOUNDS_CHECK_ENABLED else pointer


def emit_pointer_offset(builder: Any, pointer: Any, n_elements: Any) -> Any:
    """Emit `pointer + n_elements`, with the same bounds."""
    address = builder.gep(emit_raw_address(builder, pointer), [n_elements])
    return builder.insert_value(pointer, address, 0) if BOUNDS_CHECK_ENABLED else address


def emit_element_address(context: Any, builder: Any, pointer: Any, index: Any, value_type: Any) -> Any:
    """Emit the address of `pointer[index]`, for a load or store of the LLVM type `value_type`."""
    address = builder.gep(emit_raw_address(builder, pointer), [index])
    if BOUNDS_CHECK_ENABLED:
        start = builder.ptrtoint(address, INT64)
        stop = builder.add(start, INT64(context.get_abi_sizeof(value_type)))
        is_below_start = builder.icmp_unsigned("<", start, builder.extract_value(pointer, 1))
        is_past_stop = builder.icmp_unsigned(">", stop, builder.extract_value(pointer, 2))
        with builder.if_then(builder.or_(is_below_start, is_past_stop), likely=False):
            message = f"A pointer is out of bounds in {builder.function.name[:120]}"
            context.call_conv.return_user_exc(builder, IndexError, (message,))
    return builder.bitcast(address, value_type.as_pointer())


def _define_indexing() -> None:
    @type_callable(operator.getitem)
    def infer_getitem_type(_: Any) -> Any:
        def infer_signature(pointer: Any, index: Any) -> Any:
            return pointer.dtype(pointer, types.intp) if isinstance(pointer, _CheckedPointer) else None

        return infer_signature

    @type_callable(operator.setitem)
    def infer_setitem_type(_: Any) -> Any:
        def infer_signature(pointer: Any, index: Any, value: Any) -> Any:
            return types.void(pointer, types.intp, pointer.dtype) if isinstance(pointer, _CheckedPointer) else None

        return infer_signature

    @lower_builtin(operator.getitem, _CheckedPointer, types.Integer)
    def emit_getitem(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, index = arguments
        value_type = context.get_value_type(signature.return_type)
        return builder.load(emit_element_address(context, builder, pointer, index, value_type))

    @lower_builtin(operator.setitem, _CheckedPointer, types.Integer, types.Any)
    def emit_setitem(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, index, value = arguments
        builder.store(value, emit_element_address(context, builder, pointer, index, value.type))


if BOUNDS_CHECK_ENABLED:
    _define_indexing()
