"""Grows, reorders and copies all the columns of one kind of item, as their declarations say."""

import functools
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from trafficgym.jit.intrinsics import prefetch_items
from trafficgym.jit.lowering import WORD, RecordType, get_field, get_item, set_item, value_type
from trafficgym.jit.records import Along, Into, Row, Struct, enlarged


def _at(struct: Struct, path: tuple[str, ...]) -> Any:
    return functools.reduce(getattr, path, struct)


def resize(struct: Struct, kind: str, size: int) -> None:
    """Give every column along a kind of item so many elements. New ones are zero."""
    for path, field in struct.flattened():
        if any(isinstance(note, Along) and note.kind == kind for note in field.notes):
            owner = _at(struct, path[:-1])
            empty = np.zeros(0, field.item.dtype if issubclass(field.item, Row) else field.item)
            setattr(owner, path[-1], enlarged(vars(owner).get(path[-1], empty), size))


def _indices(struct: Struct, kind: str) -> Iterator[NDArray[Any]]:
    for path, field in struct.flattened():
        if Into(kind) in field.notes:
            yield _at(struct, path)
        elif field.is_column and issubclass(field.item, Row):
            for names, inner in field.item.flattened():
                if Into(kind) in inner.notes:
                    yield functools.reduce(operator.getitem, names, _at(struct, path))


def reorder(struct: Struct, kind: str, order: NDArray[Any]) -> None:
    """Make the item at `order[i]` item i. Indices of items that are left out become 0."""
    for path, field in struct.flattened():
        if Along(kind) in field.notes:
            column = _at(struct, path)
            rows = column.view(f"V{column.itemsize}")  # whole rows copy faster than their fields
            rows[: len(order)] = rows[order]
    new_index = np.zeros(order.max() + 2, np.int32)
    new_index[order] = np.arange(len(order))
    for indices in _indices(struct, kind):
        indices[:] = new_index.take(indices, mode="clip")


def prefetcher(record: type[Struct], kind: str) -> Any:
    """A kernel `fetch(struct, count)`, which prefetches so many items of each column along it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        for column, value in _columns(context, builder, record, kind, args[0]):
            prefetch_items(builder, column, value, WORD(0), args[1])
        return context.get_dummy_value()

    @intrinsic
    def fetch(typing_context: Any, struct: Any, count: Any) -> Any:
        return types.none(RecordType(record.key()), types.int64), generate

    return fetch


def _columns(
    context: Any, builder: Any, record: type[Struct], kind: str, struct: Any
) -> Iterator[tuple[Any, Any]]:
    """In a kernel, the type and the value of each column along a kind of item."""
    for path, field in record.flattened():
        if Along(kind) in field.notes:
            owner, value = RecordType(record.key()), struct
            for name in path:
                value = get_field(context, builder, owner, value, name)
                owner = owner.type_of(name)
            yield owner, value


def copier(record: type[Struct], kind: str) -> Any:
    """A kernel `copy(struct, source, target)`, which copies one item in every column along it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        for column, value in _columns(context, builder, record, kind, args[0]):
            item = value_type(column.item)
            found = get_item(context, builder, item(column, types.int64), (value, args[1]))
            set_item(
                context, builder, types.none(column, types.int64, item), (value, args[2], found)
            )
        return context.get_dummy_value()

    @intrinsic
    def copy(typing_context: Any, struct: Any, source: Any, target: Any) -> Any:
        return types.none(RecordType(record.key()), types.int64, types.int64), generate

    return copy
