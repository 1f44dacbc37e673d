"""Numba's compiler, cut down to what kernels use. Helpers are only translated; machine code is made
once for each entry, with all its helpers in view."""

import functools
import operator
from collections.abc import Callable
from enum import EnumType
from typing import Any

import numpy as np
from llvmlite import binding
from numba import types
from numba.core import codegen, compiler, ir, typed_passes, untyped_passes
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.imputils import lower_builtin
from numba.core.registry import cpu_target
from numba.core.typing import templates


def _extreme(beats: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    """`min` or `max` of some numbers. Numba's are Python, which it compiles for each use."""

    def extreme(*numbers: Any) -> None: ...

    class Typing(templates.AbstractTemplate):
        key = extreme

        def generic(self, args: Any, keywords: Any) -> Any:
            common = self.context.unify_types(*map(types.unliteral, args))
            return common(*[common] * len(args))

    templates.infer_global(extreme, types.Function(Typing))

    @lower_builtin(extreme, types.VarArg(types.Any))
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_better = context.get_function(beats, types.boolean(*signature.args[:2]))
        return functools.reduce(
            lambda best, other: builder.select(is_better(builder, (other, best)), other, best), args
        )

    return extreme


_EXTREMES = {"min": _extreme(operator.lt), "max": _extreme(operator.gt)}


@register_pass(mutates_CFG=False, analysis_only=False)
class _Constants(FunctionPass):
    """Makes floats single precision and enum members integers, and swaps in `min` and `max`."""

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
                elif isinstance(source, ir.Global) and source.name in _EXTREMES:
                    source.value = _EXTREMES[source.name]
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


class HelperCompiler(compiler.CompilerBase):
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


class EntryCompiler(HelperCompiler):
    library_class = _EntryLibrary
