"""Pass a named tuple by reference. Passing its many fields by value is slower to compile and to run."""

import zlib
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_getattr_generic, models, register_model


class TupleRef(types.Type):
    """The Numba type of a reference to an immutable named tuple. Nested named tuples are stored inline."""

    def __init__(self, named_tuple: Any) -> None:
        self.named_tuple = named_tuple
        checksum = zlib.crc32(repr(named_tuple).encode())
        super().__init__(f"{named_tuple.instance_class.__name__}_{checksum:x}")

    @property
    def key(self) -> Any:
        return self.named_tuple


@register_model(TupleRef)
class _TupleRefModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tuple_ref: TupleRef) -> None:
        super().__init__(manager, tuple_ref, cgutils.voidptr_t)


@infer_getattr
class _TupleRefAttributes(AttributeTemplate):
    key = TupleRef

    def generic_resolve(self, tuple_ref: TupleRef, name: str) -> Any:
        if name not in tuple_ref.named_tuple.fields:
            return None
        field = tuple_ref.named_tuple[tuple_ref.named_tuple.fields.index(name)]
        return TupleRef(field) if isinstance(field, types.BaseNamedTuple) else field


@lower_getattr_generic(TupleRef)
def _emit_field_load(context: Any, builder: Any, tuple_ref: TupleRef, address: Any, name: str) -> Any:
    field_index = tuple_ref.named_tuple.fields.index(name)
    fields = builder.bitcast(address, context.get_value_type(tuple_ref.named_tuple).as_pointer())
    field_address = cgutils.gep_inbounds(builder, fields, 0, field_index)
    if isinstance(tuple_ref.named_tuple[field_index], types.BaseNamedTuple):
        return builder.bitcast(field_address, cgutils.voidptr_t)
    value = builder.load(field_address)
    value.set_metadata("invariant.load", builder.module.add_metadata([]))  # Lets LLVM hoist the load out of loops.
    return value


def emit_tuple_ref(builder: Any, named_tuple: Any) -> Any:
    """Emit code that copies `named_tuple` to the stack, and return its address."""
    address = builder.bitcast(cgutils.alloca_once_value(builder, named_tuple), cgutils.voidptr_t)
    # The empty inline assembly is a compiler barrier: no load can be reordered before the copy.
    return builder.asm(ir.FunctionType(address.type, [address.type]), "", "=r,0,~{memory}", [address], True)
