"""The decorators that compile code: `kernel` for helpers, `entry` for calls from Python.

Annotations are the signature, so each function compiles exactly once. Float literals and float
constants are single precision. Helpers are only translated; machine code is made once for each
entry, with all its helpers in view, and cached on disk. Kernels may call entries too.
"""

import functools
import gc
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import EnumType
from typing import Any, TypeVar, cast, get_args, get_origin

import numba
import numpy as np
from llvmlite import binding
from numba import types
from numba.core import cgutils, codegen, compiler, ir, typed_passes, untyped_passes
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.imputils import lower_builtin
from numba.core.registry import cpu_target
from numba.core.typing import templates

from trafficgym.jit.cache import source_cache
from trafficgym.jit.lowering import value_type
from trafficgym.jit.records import Field

F = TypeVar("F", bound=Callable[..., Any])
LARGE = 150  # helpers: an entry with fewer compiles in a few seconds, and says nothing
_HELPERS: set[Callable[..., Any]] = set()
_ENTRIES: dict[Callable[..., Any], Callable[[], Any]] = {}  # each with what compiles it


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


# Numba's other passes are for features that kernels do not use.
PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    _Constants,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.IRLegalization,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class _Library(codegen.JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.blocks:  # LLVM leaves 512-bit registers unused unless asked
                set.add(function.attributes, '"prefer-vector-width"="512"')
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """One pass over the linked entry is enough."""
        module.data_layout = self._codegen._data_layout


class _HelperLibrary(_Library):
    def finalize(self) -> None:
        """Linking and optimising are left to the entry."""
        self._finalized = True


class _EntryLibrary(_Library):
    def add_linking_library(self, library: Any) -> None:
        if library not in self._linking_libraries:
            super().add_linking_library(library)
            for needed in library._linking_libraries:
                self.add_linking_library(needed)

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr:
                function.linkage = binding.Linkage.internal  # frees LLVM to inline and drop it
        manager, builder = self._codegen._module_pass_manager(opt=2)  # 3 is no faster
        manager.run(self._final_module, builder)


class _RememberedTyping:
    """Numba's typing context, which would otherwise try every overload of `+` for every sum."""

    def __getattr__(self, name: str) -> Any:
        return getattr(cpu_target.typing_context, name)

    def resolve_function_type(self, function: Any, args: Any, keywords: Any) -> Any:
        return _resolved(function, tuple(args), tuple(dict(keywords).items()))


@functools.cache
def _resolved(function: Any, args: Any, keywords: Any) -> Any:
    return cpu_target.typing_context.resolve_function_type(function, args, dict(keywords))


class _HelperCompiler(compiler.CompilerBase):
    library_class: Any = _HelperLibrary

    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.library = self.library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        state.typingctx, state.type_annotation = _RememberedTyping(), None
        passes = PassManager("kernel")
        for each in PASSES:
            passes.add_pass(each)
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

    def declare(context: Any, builder: Any) -> Any:
        context.add_linking_libs([translated().library])
        callee = context.declare_function(builder.module, translated().fndesc)
        if not is_inlined:
            callee.attributes.add("noinline")
        return callee

    _let_kernels_call(function, signature, declare)
    _HELPERS.add(function)
    return function


def _let_kernels_call(
    function: Callable[..., Any], signature: Any, declare: Callable[[Any, Any], Any]
) -> None:
    class Typing(templates.AbstractTemplate):
        key = function

        def generic(self, args: Any, keywords: Any) -> Any:
            return signature if len(args) == len(signature.args) else None

    templates.infer_global(function, types.Function(Typing))

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, _: Any, args: Any) -> Any:
        status, result = context.call_conv.call_function(
            builder, declare(context, builder), signature.return_type, signature.args, args
        )
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return result


def _reached_from(function: Callable[..., Any]) -> list[Callable[..., Any]]:
    """The helpers and entries that it calls, directly or through helpers. The cases of a `Switch`
    are not followed, and so may call no entry."""
    reached = [function]
    for caller in reached:
        for name in () if caller in _ENTRIES else caller.__code__.co_names:
            callee = caller.__globals__.get(name)
            is_compiled = inspect.isfunction(callee) and (callee in _HELPERS or callee in _ENTRIES)
            if is_compiled and callee not in reached:
                reached.append(cast(Any, callee))
    return reached[1:]


def entry(function: F) -> F:
    """Compile `function` on its first call from Python. It runs without the GIL. Kernels that call
    it share its machine code."""
    signature, symbol = signature_of(function), f"{function.__module__}.{function.__qualname__}"

    @functools.cache
    def compiled() -> Any:
        reached = _reached_from(function)
        for callee in filter(_ENTRIES.__contains__, reached):
            _ENTRIES[callee]()
        options = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
        dispatcher = numba.njit(pipeline_class=_EntryCompiler, **options)(function)
        dispatcher._cache = source_cache(function, lambda: _announce(len(reached)))
        with _without_collection():
            dispatcher.compile(signature)
        (result,) = dispatcher.overloads.values()
        binding.add_symbol(
            symbol, result.library.get_pointer_to_function(result.fndesc.mangled_name)
        )
        return result.entry_point, dispatcher  # which owns the code

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        return compiled()[0](*args)  # skips the dispatcher's matching of types

    def declare(context: Any, builder: Any) -> Any:
        shape = context.call_conv.get_function_type(signature.return_type, signature.args)
        return cgutils.get_or_insert_function(builder.module, shape, symbol)

    _let_kernels_call(call, signature, declare)
    _ENTRIES[call] = compiled
    return cast(F, call)


@contextmanager
def _without_collection() -> Iterator[None]:
    """Numba makes so many objects that the garbage collector would take a seventh of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _announce(helpers: int) -> None:
    if helpers > LARGE:
        print("trafficgym: compiling the simulator for this machine (once only)", file=sys.stderr)
