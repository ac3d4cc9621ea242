"""An eight-lane SIMD vector type for kernels that Numba does not auto-vectorise.

It is LLVM's generic vector, so it compiles to AVX2, AVX-512, NEON or scalar code as the CPU allows, with the
same result on each.
`+`, `-`, `*`, `/` and `>` are lane-wise, as are `&`, `|` and `^` on integers and booleans.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from optiboost.runtime.pointer_codegen import INT32, INT64, emit_element_address

LANES = 8


class Vector(types.Type):
    """The Numba type of `LANES` numbers or booleans."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


def _define_operator(operation: Any, float_instruction: str, integer_instruction: str, *comparison: str) -> None:
    @type_callable(operation)
    def make_typer(_: Any) -> Any:
        def infer_result_type(left: Any, right: Any) -> Any:
            if isinstance(left, Vector) and left == right:
                return Vector(types.boolean) if comparison else left
            return None

        return infer_result_type

    @lower_builtin(operation, Vector, Vector)
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_float = isinstance(signature.args[0].dtype, types.Float)
        return getattr(builder, float_instruction if is_float else integer_instruction)(*comparison, *arguments)


_define_operator(operator.add, "fadd", "add")
_define_operator(operator.sub, "fsub", "sub")
_define_operator(operator.mul, "fmul", "mul")
_define_operator(operator.truediv, "fdiv", "sdiv")
_define_operator(operator.and_, "and_", "and_")
_define_operator(operator.or_, "or_", "or_")
_define_operator(operator.xor, "xor", "xor")
_define_operator(operator.gt, "fcmp_ordered", "icmp_signed", ">")


def _emit_shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INT32, LANES), lanes))


def _emit_splat(builder: Any, scalar: Any) -> Any:
    undefined_vector = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    first_lane = builder.insert_element(undefined_vector, scalar, INT32(0))
    return _emit_shuffle(builder, first_lane, undefined_vector, [0] * LANES)


def _emit_compare_select(builder: Any, vector: Vector, comparison: str, first: Any, second: Any) -> Any:
    """Emit a lane-wise select of `first` where `comparison` holds and `second` elsewhere."""
    if isinstance(vector.dtype, types.Float):
        compare = builder.fcmp_ordered
    else:
        compare = builder.icmp_signed if vector.dtype.signed else builder.icmp_unsigned
    return builder.select(compare(comparison, first, second), first, second)


@intrinsic
def load(_: Any, address: Any, index: Any) -> Any:
    """Load the vector that starts at `address[index]`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector_type = context.get_value_type(signature.return_type)
        base, offset = arguments
        return builder.load(emit_element_address(context, builder, base, offset, vector_type), align=1, typ=vector_type)

    return Vector(address.dtype)(address, types.intp), build


@intrinsic
def store(_: Any, address: Any, index: Any, vector: Any) -> Any:
    """Store `vector` starting at `address[index]`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        base, offset, value = arguments
        builder.store(value, emit_element_address(context, builder, base, offset, value.type), align=1)

    return types.void(address, types.intp, Vector(address.dtype)), build


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    """Broadcast `scalar` to every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _emit_splat(builder, arguments[0])

    return Vector(scalar)(scalar), build


@intrinsic
def where(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Select lane-wise between `if_true` and `if_false`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(*arguments)

    return if_true(condition, if_true, if_false), build


@intrinsic
def minimum(_: Any, first: Any, second: Any) -> Any:
    """Return the lane-wise minimum. Where either operand is NaN, the result is `second`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _emit_compare_select(builder, first, "<", *arguments)

    return first(first, first), build


@intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    """Return the lane-wise maximum. Where either operand is NaN, the result is `second`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _emit_compare_select(builder, first, ">", *arguments)

    return first(first, first), build


@intrinsic
def reduce_any(_: Any, condition: Any) -> Any:
    """Return whether any lane of `condition` is true."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(condition), build


@intrinsic
def reduce_max(_: Any, vector: Any) -> Any:
    """Return the maximum lane of a vector without NaN."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (maxima,) = arguments
        for distance in (4, 2, 1):
            paired_lanes = _emit_shuffle(builder, maxima, maxima, [lane ^ distance for lane in range(LANES)])
            maxima = _emit_compare_select(builder, vector, ">", maxima, paired_lanes)
        return builder.extract_element(maxima, INT32(0))

    return vector.dtype(vector), build


@intrinsic
def unpack_bits(_: Any, bits: Any) -> Any:
    """Return a boolean vector whose lane i is bit i of `bits`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector_type = ir.VectorType(INT64, LANES)
        masks = ir.Constant(vector_type, [1 << lane for lane in range(LANES)])
        masked = builder.and_(_emit_splat(builder, arguments[0]), masks)
        return builder.icmp_unsigned("!=", masked, ir.Constant(vector_type, None))

    return Vector(types.boolean)(types.int64), build


@intrinsic
def floor(_: Any, vector: Any) -> Any:
    """Round each lane of a float vector down to an integral value."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector_type = arguments[0].type
        name = f"llvm.floor.v{LANES}f{vector.dtype.bitwidth}"
        function = builder.module.declare_intrinsic(name, fnty=ir.FunctionType(vector_type, [vector_type]))
        return builder.call(function, arguments)

    return vector(vector), build


@intrinsic
def truncate_to_int32(_: Any, vector: Any) -> Any:
    """Convert a float vector to int32, rounding towards zero."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fptosi(arguments[0], context.get_value_type(signature.return_type))

    return Vector(types.int32)(vector), build


@intrinsic
def transpose(_: Any, address: Any) -> Any:
    """Transpose an 8 × 8 tile in place."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector_type = context.get_value_type(Vector(address.dtype))
        starts = [emit_element_address(context, builder, arguments[0], INT64(i * 8), vector_type) for i in range(8)]
        rows = [builder.load(start, align=1, typ=vector_type) for start in starts]
        for size in (1, 2, 4):  # Swap the off-diagonal blocks of each size.
            low = [8 + lane - size if lane & size else lane for lane in range(8)]
            high = [8 + lane if lane & size else lane + size for lane in range(8)]
            rows = [
                _emit_shuffle(builder, rows[i & ~size], rows[i | size], high if i & size else low) for i in range(8)
            ]
        for row, start in zip(rows, starts, strict=True):
            builder.store(row, start, align=1)

    return types.void(address), build


@intrinsic
def count_trailing_zeros(_: Any, word: Any) -> Any:
    """Return the index of the lowest set bit of `word`, or its bit width if it is zero."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zero_is_undefined = ir.IntType(1)(0)
        return builder.cttz(arguments[0], zero_is_undefined)

    return word(word), build


@intrinsic
def mask_nonzero_bytes(_: Any, address: Any, index: Any) -> Any:
    """Return a 64-bit mask whose bit i is set if the byte `address[index + i]` is nonzero."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        base, offset = arguments
        vector_type = ir.VectorType(ir.IntType(8), 64)
        byte_vector = builder.load(
            emit_element_address(context, builder, base, offset, vector_type), align=1, typ=vector_type
        )
        return builder.bitcast(builder.icmp_unsigned("!=", byte_vector, ir.Constant(vector_type, None)), INT64)

    return types.int64(address, types.intp), build
