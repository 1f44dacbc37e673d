"""Grows, reorders and copies all the columns of one kind of item, as their declarations say."""

import functools
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from trafficgym.jit.lowering import RecordType, get_field, get_item, set_item, value_type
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


def copier(record: type[Struct], kind: str) -> Any:
    """A kernel `copy(struct, source, target)`, which copies one item in every column along it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        for path, field in record.flattened():
            if Along(kind) in field.notes:
                owner, value = signature.args[0], args[0]
                for name in path:
                    value = get_field(context, builder, owner, value, name)
                    owner = owner.type_of(name)
                item = value_type(field.item)
                found = get_item(context, builder, item(owner, types.int64), (value, args[1]))
                typed = types.none(owner, types.int64, item)
                set_item(context, builder, typed, (value, args[2], found))
        return context.get_dummy_value()

    @intrinsic
    def copy(typing_context: Any, struct: Any, source: Any, target: Any) -> Any:
        return types.none(RecordType(record.key()), types.int64, types.int64), generate

    return copy
