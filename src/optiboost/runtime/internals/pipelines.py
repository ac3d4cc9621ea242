"""Numba compiler pipelines that skip the work that kernels do not need."""

from collections.abc import Callable
from typing import Any

from numba.core import codegen, compiler

_SKIPPED_PASSES = ("inline_closure_likes", "nopython_rewrites")


def _call_with_large_frame(function: Callable[..., Any], argument: Any) -> Any:
    return function(argument)


# CPython stores frames in small chunks, and maps or unmaps one whenever the stack crosses a chunk boundary, which takes
# a sixth of Numba's compile time. A huge frame gets a chunk of twice its size, and deeper frames fit in the remainder.
_call_with_large_frame.__code__ = _call_with_large_frame.__code__.replace(co_stacksize=1 << 17)


class _Compiler(compiler.Compiler):
    """Skips the passes for closures and array expressions, which kernels do not have."""

    library_class: type

    def define_pipelines(self) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            compiler_pass for compiler_pass in pipeline.passes if compiler_pass[0].name() not in _SKIPPED_PASSES
        ]
        pipeline.finalize()
        return [pipeline]


class _KernelLibrary(codegen.JITCodeLibrary):
    """Skips optimisation of the argument-unboxing wrapper, which is long and mostly calls the Python C API."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if module.name == "wrapper" and not function.is_declaration:
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)


class _KernelCompiler(_Compiler):
    library_class = _KernelLibrary

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        return _call_with_large_frame(super().compile_extra, function)


class _UnoptimisedLibrary(codegen.JITCodeLibrary):
    """IR for callers to link in. It emits no machine code, or callers would run that instead of their own copy."""

    def _optimize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # Caches a copy of the module.
        self._finalized = False
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"


class _SubroutineCompiler(_Compiler):
    """Defers optimisation to the kernel. Numba would repeat it at every call depth, doubling the compile time."""

    library_class = _UnoptimisedLibrary


# Disabling Numba's runtime (NRT) removes reference counting, whose atomic operations cause contention between threads.
KERNEL_OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True, "pipeline_class": _KernelCompiler}
SUBROUTINE_OPTIONS = KERNEL_OPTIONS | {"pipeline_class": _SubroutineCompiler}
