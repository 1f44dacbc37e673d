"""Lets a kernel call one of several others, chosen by a number at run time."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin
from numba.core.typing import templates

from trafficgym.jit.compile import kernel, signature_of
from trafficgym.jit.lowering import WORD


class Switch:
    """Kernels with one signature and a result. In a kernel, a global that holds `call` takes the
    number of one and then its arguments; an unknown number calls the last.

    All are added on import, in a file that the calling kernel's file imports: the cache is keyed on
    those.
    """

    def __init__(self) -> None:
        self._cases: list[Callable[..., Any]] = []

        def call(number: int, *arguments: Any) -> Any:
            return self._cases[number](*arguments)

        class Typing(templates.AbstractTemplate):
            key = call

            def generic(_, args: Any, keywords: Any) -> Any:
                shared = signature_of(self._cases[0])
                return shared.return_type(types.int64, *shared.args)

        self.call = call
        templates.infer_global(call, types.Function(Typing))
        lower_builtin(call, types.VarArg(types.Any))(self._lower)

    def add(self, function: Callable[..., Any]) -> int:
        """Makes it a kernel, and returns its number."""
        if self._cases and signature_of(function) != signature_of(self._cases[0]):
            raise TypeError(f"{function.__name__} has another signature than the others")
        self._cases.append(kernel(function))
        return len(self._cases) - 1

    def _lower(self, context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = cgutils.alloca_once(builder, context.get_value_type(signature.return_type))
        blocks = [builder.append_basic_block() for _ in self._cases]
        after, switch = builder.append_basic_block(), builder.switch(args[0], blocks[-1])
        for number, (case, block) in enumerate(zip(self._cases, blocks, strict=True)):
            switch.add_case(WORD(number), block)
            builder.position_at_end(block)
            callee = context.typing_context.resolve_value_type(case)
            typed = context.typing_context.resolve_function_type(callee, signature.args[1:], {})
            call = context.get_function(callee, typed)
            builder.store(call(builder, args[1:]), result)
            builder.branch(after)
        builder.position_at_end(after)
        return builder.load(result)
