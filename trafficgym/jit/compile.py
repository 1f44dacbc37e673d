"""The decorators that compile code: `kernel` for helpers, `entry` for calls from Python.

Annotations are the signature, so each function compiles exactly once. Float literals and float
constants are single precision. Helpers are only translated; machine code is made once for each
entry, with all its helpers in view, and cached on disk.
"""

import functools
import inspect
import sys
from collections.abc import Callable
from enum import EnumType
from typing import Any, TypeVar, cast, get_args, get_origin

import numba
import numpy as np
from llvmlite import binding
from numba import types
from numba.core import codegen, compiler, ir
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.imputils import lower_builtin
from numba.core.registry import cpu_target
from numba.core.typing import templates
from numba.core.untyped_passes import IRProcessing

from trafficgym.jit.cache import source_cache
from trafficgym.jit.lowering import value_type
from trafficgym.jit.records import Field

F = TypeVar("F", bound=Callable[..., Any])


def _numba_type(annotation: Any) -> Any:
    if annotation is None:
        return types.none
    if get_origin(annotation) is tuple:
        return types.BaseTuple.from_types([_numba_type(part) for part in get_args(annotation)])
    return value_type(Field.of(annotation).item)


def signature_of(function: Callable[..., Any]) -> Any:
    declared = inspect.signature(function)
    arguments = [_numba_type(p.annotation) for p in declared.parameters.values()]
    return _numba_type(declared.return_annotation)(*arguments)


@register_pass(mutates_CFG=False, analysis_only=False)
class _Constants(FunctionPass):
    """Makes floats single precision, and the members of an `IntEnum` plain integers."""

    _name = "trafficgym_constants"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        enums: dict[str, Any] = {}
        for block in state.func_ir.blocks.values():
            for statement in block.find_insts(ir.Assign):
                source = statement.value
                if isinstance(source, ir.Const | ir.Global) and type(source.value) is float:
                    statement.value = ir.Const(np.float32(source.value), source.loc)
                elif isinstance(source, ir.Global) and isinstance(source.value, EnumType):
                    enums[statement.target.name] = source.value
                    statement.value = ir.Const(None, source.loc)
                elif getattr(source, "op", "") == "getattr" and source.value.name in enums:
                    member = enums[source.value.name][source.attr]
                    statement.value = ir.Const(member.value, source.loc)
        return True


class _Library(codegen.JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.blocks:  # LLVM leaves 512-bit registers unused unless asked
                set.add(function.attributes, '"prefer-vector-width"="512"')
        super().add_ir_module(module)


class _HelperLibrary(_Library):
    def _optimize_final_module(self) -> None:
        """Left to the entry that links this helper."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _EntryLibrary(_Library):
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr:
                function.linkage = binding.Linkage.internal  # frees LLVM to inline and drop it
        super()._optimize_final_module()


class _HelperCompiler(compiler.CompilerBase):
    library_class: Any = _HelperLibrary

    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.library = self.library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        passes.add_pass_after(_Constants, IRProcessing)
        passes.finalize()
        return [passes]


class _EntryCompiler(_HelperCompiler):
    library_class = _EntryLibrary


def kernel(function: F) -> F:
    """Make `function` callable from compiled code, which inlines it."""
    return _helper(function, is_inlined=True)


def subroutine(function: F) -> F:
    """A kernel that is too large, and called too seldom, to be compiled into every caller."""
    return _helper(function, is_inlined=False)


def _helper(function: F, is_inlined: bool) -> F:
    signature = signature_of(function)

    @functools.cache
    def translated() -> Any:
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.nrt = False
        flags.error_model = "numpy"
        flags.forceinline = is_inlined
        return compiler.compile_extra(
            cpu_target.typing_context,
            cpu_target.target_context,
            function,
            signature.args,
            signature.return_type,
            flags,
            locals={},
            pipeline_class=_HelperCompiler,
        )

    class Typing(templates.AbstractTemplate):
        key = function

        def generic(self, args: Any, keywords: Any) -> Any:
            translated()
            return signature if len(args) == len(signature.args) else None

    templates.infer_global(function, types.Function(Typing))

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, _: Any, args: Any) -> Any:
        context.add_linking_libs([translated().library])
        return context.call_internal(builder, translated().fndesc, signature, args)

    return function


def entry(function: F) -> F:
    """Compile `function` on its first call from Python. It runs without the GIL."""

    @functools.cache
    def compiled() -> Any:
        options = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
        dispatcher = numba.njit(pipeline_class=_EntryCompiler, **options)(function)
        dispatcher._cache = source_cache(function, on_miss=_announce)
        # The dispatcher owns the code. Calling its entry point skips the matching of types.
        return dispatcher.compile(signature_of(function)), dispatcher

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        return compiled()[0](*args)

    return cast(F, call)


@functools.cache
def _announce() -> None:
    print("trafficgym: compiling the simulator for this machine (once only)", file=sys.stderr)
