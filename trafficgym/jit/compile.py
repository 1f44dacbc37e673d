"""The decorators that compile code: `kernel` for helpers, `entry` for calls from Python.

Annotations are the signature, so each function compiles exactly once. Float literals and float
constants are single precision. An entry's machine code is cached on disk. Kernels may call entries.
"""

import ctypes
import functools
import gc
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast, get_args, get_origin

import numba
from llvmlite import binding
from numba import types
from numba.core import cgutils, compiler
from numba.core.imputils import lower_builtin
from numba.core.registry import cpu_target
from numba.core.typing import templates

from trafficgym.jit.cache import source_cache
from trafficgym.jit.lowering import value_type
from trafficgym.jit.pipeline import EntryCompiler, HelperCompiler
from trafficgym.jit.records import Field

F = TypeVar("F", bound=Callable[..., Any])
LARGE = 150  # helpers: an entry with fewer compiles in a few seconds, and says nothing
_HELPERS: set[Callable[..., Any]] = set()
_ENTRIES: dict[Callable[..., Any], Callable[[], Any]] = {}  # each with what compiles it
_OPTIONAL: dict[Callable[..., Any], tuple[ctypes.c_void_p, Callable[[], Any]]] = {}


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
            pipeline_class=HelperCompiler,
        )

    def declare(context: Any, builder: Any) -> Any:
        context.add_linking_libs([translated().library])
        return context.declare_function(builder.module, translated().fndesc)

    _let_kernels_call(function, signature, declare, is_inlined)
    _HELPERS.add(function)
    return function


def _let_kernels_call(
    function: Callable[..., Any],
    signature: Any,
    declare: Callable[[Any, Any], Any],
    is_inlined: bool = False,
) -> None:
    class Typing(templates.AbstractTemplate):
        key = function

        def generic(self, args: Any, keywords: Any) -> Any:
            return signature if len(args) == len(signature.args) else None

    templates.infer_global(function, types.Function(Typing))

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, _: Any, args: Any) -> Any:
        """Numba's calling convention, in a quarter of its instructions: kernels catch no errors."""
        returned = context.call_conv.get_return_type(signature.return_type).pointee
        result = cgutils.alloca_once(builder, returned, zfill=False)
        packed = context.get_arg_packer(signature.args).as_arguments(builder, args)
        status = builder.call(
            declare(context, builder),
            [result, builder.function.args[1], *packed],
            attrs=() if is_inlined else ("noinline",),
        )
        with cgutils.if_unlikely(builder, builder.icmp_signed(">", status, status.type(0))):
            builder.ret(status)
        return context.get_returned_value(builder, signature.return_type, builder.load(result))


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


def _compiler_of(function: Callable[..., Any]) -> Callable[[], tuple[Any, int, Any]]:
    """What compiles it, once: a function for Python, an address for kernels, and their owner."""

    @functools.cache
    def compiled() -> tuple[Any, int, Any]:
        reached = _reached_from(function)
        for callee in filter(_ENTRIES.__contains__, reached):
            binding.add_symbol(_symbol(callee), _ENTRIES[callee]()[1])
        options = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
        dispatcher = numba.njit(pipeline_class=EntryCompiler, **options)(function)
        dispatcher._cache = source_cache(function, lambda: _announce(len(reached)))
        with _without_collection():
            dispatcher.compile(signature_of(function))
        (result,) = dispatcher.overloads.values()
        address = result.library.get_pointer_to_function(result.fndesc.mangled_name)
        return result.entry_point, address, dispatcher

    return compiled


def _symbol(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__qualname__}"


def entry(function: F) -> F:
    """Compile `function` on its first call from Python. It runs without the GIL. Kernels that call
    it share its machine code."""
    signature, compiled = signature_of(function), _compiler_of(function)

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        return compiled()[0](*args)  # skips the dispatcher's matching of types

    def declare(context: Any, builder: Any) -> Any:
        shape = context.call_conv.get_function_type(signature.return_type, signature.args)
        return cgutils.get_or_insert_function(builder.module, shape, _symbol(function))

    _let_kernels_call(call, signature, declare)
    _ENTRIES[call] = compiled
    return cast(F, call)


def optional(function: F) -> F:
    """A kernel that few scenarios need. It is not compiled with its callers, but by `prepare`."""
    signature, address, name = signature_of(function), ctypes.c_void_p(), _symbol(function)
    binding.add_symbol(name, ctypes.addressof(address))

    def declare(context: Any, builder: Any) -> Any:
        shape = context.call_conv.get_function_type(signature.return_type, signature.args)
        pointer = builder.module.globals.get(name) or cgutils.add_global_variable(
            builder.module, shape.as_pointer(), name
        )
        callee = builder.load(pointer)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, callee)):
            context.call_conv.return_user_exc(builder, RuntimeError, (f"{name} is not prepared",))
        return callee

    _let_kernels_call(function, signature, declare)
    _OPTIONAL[function] = address, _compiler_of(function)
    return function


def prepare(*functions: Callable[..., Any]) -> None:
    """Compile some `optional` kernels, so that others may call them."""
    for address, compiled in map(_OPTIONAL.__getitem__, functions):
        address.value = compiled()[1]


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
