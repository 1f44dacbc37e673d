"""Machine operations that Numba has no name for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl, lower_builtin
from numba.extending import intrinsic, models, register_model

from trafficgym.jit.lowering import BYTE, POINTER, WORD, data_of, element, item_size
from trafficgym.jit.records import CACHE_LINE

FLAGS = 64  # read at once


class _Flagged(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("flagged", types.int64)


@register_model(_Flagged)
class _FlaggedModel(models.StructModel):
    def __init__(self, manager: Any, numba_type: _Flagged) -> None:
        counter = types.EphemeralPointer(types.int64)
        members = [("data", types.voidptr), ("stop", types.int64), ("at", counter)]
        super().__init__(manager, numba_type, [*members, ("bits", counter)])


@intrinsic
def flagged(typing_context: Any, column: Any, start: Any, stop: Any) -> Any:
    """Iterates over the indices in a range where a column of bytes is not zero.

    It reads 64 bytes at a time, so `start` and the column's length are multiples of that.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.if_then(builder.icmp_signed("<", args[1], args[2])):
            last = builder.or_(builder.sub(args[2], WORD(1)), WORD(FLAGS - 1))
            element(context, builder, column, args[0], last)  # for the bounds check
        loop = context.make_helper(builder, _Flagged())
        loop.data, loop.stop = (
            data_of(builder, args[0]),
            args[2],
        )
        loop.at = cgutils.alloca_once_value(builder, builder.sub(args[1], WORD(FLAGS)))
        loop.bits = cgutils.alloca_once_value(builder, WORD(0))
        return loop._getvalue()

    return _Flagged()(column, types.int64, types.int64), generate


@lower_builtin("iternext", _Flagged)
@iternext_impl(RefType.UNTRACKED)
def _next_flagged(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    loop, vector = context.make_helper(builder, _Flagged(), args[0]), ir.VectorType(BYTE, FLAGS)
    test, read, found = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    with builder.goto_block(test):
        bits, at = builder.load(loop.bits), builder.load(loop.at)
        onward = builder.add(at, WORD(FLAGS))
        is_spent = builder.icmp_signed("==", bits, WORD(0))
        has_more = builder.icmp_signed("<", onward, loop.stop)
        builder.cbranch(builder.and_(is_spent, has_more), read, found)
    with builder.goto_block(read):
        address = builder.bitcast(builder.gep(loop.data, [onward]), vector.as_pointer())
        are_set = builder.icmp_unsigned("!=", builder.load(address, align=1), vector(None))
        builder.store(builder.bitcast(are_set, WORD), loop.bits)
        builder.store(onward, loop.at)
        builder.branch(test)
    builder.position_at_end(found)
    index = builder.add(at, builder.cttz(bits, ir.IntType(1)(0)))  # past the end if no bit is set
    builder.store(builder.and_(bits, builder.sub(bits, WORD(1))), loop.bits)
    result.set_valid(builder.icmp_signed("<", index, loop.stop))
    result.yield_(index)


def prefetch_items(builder: Any, column: Any, value: Any, start: Any, count: Any) -> None:
    word = ir.IntType(32)
    shape = ir.FunctionType(ir.VoidType(), [POINTER, word, word, word])
    hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    first, size = (builder.mul(items, WORD(item_size(column))) for items in (start, count))
    end = builder.add(builder.add(first, size), WORD(CACHE_LINE - 1))
    with cgutils.for_range_slice(builder, first, end, WORD(CACHE_LINE)) as (offset, _):
        address = builder.gep(data_of(builder, value), [offset])
        builder.call(hint, [address, word(0), word(2), word(1)])  # to read, into level 2, data


@intrinsic
def prefetch(typing_context: Any, column: Any, start: Any, count: Any) -> Any:
    """Start to bring some elements of a column into the processor's cache. No index is wrong."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        prefetch_items(builder, column, *args)
        return context.get_dummy_value()

    return types.none(column, types.int64, types.int64), generate


def _word(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address = element(context, builder, signature.args[0], args[0], args[1])
    return builder.bitcast(address, WORD.as_pointer())


@intrinsic
def atomic_read(typing_context: Any, column: Any, index: Any) -> Any:
    """Of a column of `Longs`. Whoever sees a thread's atomic write also sees its earlier writes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_word(context, builder, signature, args), "seq_cst", 8)

    return types.int64(column, types.int64), generate


@intrinsic
def atomic_add(typing_context: Any, column: Any, index: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _word(context, builder, signature, args)
        return builder.atomic_rmw("add", address, args[2], "seq_cst")

    return types.int64(column, types.int64, types.int64), generate


@intrinsic
def atomic_swap(typing_context: Any, column: Any, index: Any, old: Any, new: Any) -> Any:
    """Write `new` if the value is still `old`, and return whether it was."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _word(context, builder, signature, args)
        return builder.extract_value(builder.cmpxchg(address, args[2], args[3], "seq_cst"), 1)

    return types.boolean(column, types.int64, types.int64, types.int64), generate
