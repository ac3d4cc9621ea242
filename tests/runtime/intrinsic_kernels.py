"""Small kernels that use every intrinsic."""

from typing import Any, NamedTuple

from optiboost.runtime import vectors
from optiboost.runtime.atomics import atomic_add, atomic_exchange, atomic_load, pause, yield_cpu
from optiboost.runtime.jit import kernel, subroutine
from optiboost.runtime.pointers import as_pointers, cast_to_pointer, get_pointer, load_uint32, offset_pointer, prefetch
from optiboost.runtime.vectors import count_trailing_zeros, mask_nonzero_bytes


class Inner(NamedTuple):
    first: Any
    second: Any


class Outer(NamedTuple):
    flag: bool
    inner: Inner
    none_field: None
    records: Any
    scale: float


@subroutine
def _compute_dot(inner, size):
    total = 0.0
    for i in range(size):
        total += inner.first[i] * inner.second[i]
    return total


@subroutine
def _get_first_or_zero(values):
    if values is None:
        return 0.0
    return values[0]


@kernel
def read_fields(outer, size):
    fields = as_pointers(outer)
    dot = _compute_dot(fields.inner, size)
    return fields.flag * fields.scale * dot + fields.records[1].weight + _get_first_or_zero(fields.none_field)


@kernel
def read_scalars(outer):
    fields = as_pointers(outer)
    return fields.flag, fields.inner.first, fields.inner.second, fields.none_field, fields.records.second, fields.scale


@kernel
def apply_lanewise_operations(first, second, results):
    a = vectors.load(get_pointer(first), 0)
    b = vectors.load(get_pointer(second), 0)
    out = get_pointer(results)
    vectors.store(out, 0, (a + b) * a / b - vectors.splat(first[0]))
    vectors.store(out, 8, vectors.where(a > b, b, a))
    vectors.store(out, 16, vectors.minimum(a, b))
    vectors.store(out, 24, vectors.maximum(a, b))
    return vectors.reduce_max(a), vectors.reduce_any(a > b), vectors.reduce_any(a > a)


@kernel
def transpose_and_truncate(tile, integers):
    vectors.transpose(get_pointer(tile))
    vectors.store(get_pointer(integers), 0, vectors.truncate_to_int32(vectors.load(get_pointer(tile), 0)))


@kernel
def increment_counters(counters, n_steps):
    for _ in range(n_steps):
        atomic_add(get_pointer(counters), 0, 1)
    pause()
    yield_cpu()
    return atomic_exchange(get_pointer(counters), 1, 7), atomic_load(get_pointer(counters), 1)


@kernel
def find_lowest_bit(word):
    return count_trailing_zeros(word)


@kernel
def apply_masked_floor(values, first, second, third):
    mask = (
        vectors.unpack_bits(first) & vectors.unpack_bits(second) | vectors.unpack_bits(third)
    ) ^ vectors.unpack_bits(255)
    vector = vectors.load(get_pointer(values), 0)
    vectors.store(get_pointer(values), 0, vectors.where(mask, vectors.floor(vector), vector))


@kernel
def mask_nonzero_from(buffer, index):
    return mask_nonzero_bytes(get_pointer(buffer), index)


@kernel
def load_word_at(buffer, index):
    start = cast_to_pointer(buffer.ctypes.data, get_pointer(buffer))
    prefetch(offset_pointer(start, 1 << 40))
    return load_uint32(start, index)


@kernel
def run_pointer_access(values, access_mode, index):
    offset_values = offset_pointer(get_pointer(values), 1)
    if access_mode == 0:
        return offset_values[index - 1]
    if access_mode == 1:
        offset_values[index - 1] = 0
    elif access_mode == 2:
        vectors.store(offset_values, index - 1, vectors.splat(values[0]))
    elif access_mode == 3:
        return vectors.reduce_max(vectors.load(offset_values, index - 1))
    elif access_mode == 4:
        return atomic_add(offset_values, index - 1, 0)
    elif access_mode == 5:
        return load_uint32(offset_values, index - 1)
    return 0
