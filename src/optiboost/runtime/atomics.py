"""Sequentially consistent 64-bit atomics and spin-wait primitives, for threads that build one tree together."""

import os
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

from optiboost.runtime.pointer_codegen import INT32, INT64, emit_element_address


def _make_atomic_rmw(operation: str) -> Any:
    @intrinsic
    def update(_: Any, address: Any, index: Any, value: Any) -> Any:
        """Atomically update `address[index]` and return its previous value."""

        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            base, offset, operand = arguments
            target = emit_element_address(context, builder, base, offset, INT64)
            return builder.atomic_rmw(operation, target, operand, "seq_cst")

        return types.int64(address, types.intp, types.int64), build

    return update


atomic_add = _make_atomic_rmw("add")
atomic_exchange = _make_atomic_rmw("xchg")


@intrinsic
def atomic_load(_: Any, address: Any, index: Any) -> Any:
    """Atomically read `address[index]`. All writes that preceded its last store become visible."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        base, offset = arguments
        return builder.load_atomic(emit_element_address(context, builder, base, offset, INT64), "seq_cst", 8, typ=INT64)

    return types.int64(address, types.intp), build


def _emit_call(builder: Any, name: str, result_type: Any) -> None:
    builder.call(builder.module.declare_intrinsic(name, fnty=ir.FunctionType(result_type, [])), [])


@intrinsic
def pause(_: Any) -> Any:
    """Emit the CPU's spin-wait hint."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        if binding.get_process_triple().startswith("x86_64"):  # Elsewhere the hint gains little.
            _emit_call(builder, "llvm.x86.sse2.pause", ir.VoidType())

    return types.void(), build


@intrinsic
def yield_cpu(_: Any) -> Any:
    """Yield this core to another runnable thread."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _emit_call(builder, "SwitchToThread" if os.name == "nt" else "sched_yield", INT32)

    return types.void(), build
