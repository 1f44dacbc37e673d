"""Teaches Numba to read and write records and columns.

A record is a pointer, and a column points to its address and length, so there are no reference
counts and no negative-index tests. Each field has its own alias tag: LLVM knows that writing
one cannot change another. With `NUMBA_BOUNDSCHECK=1`, every index is checked.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, from_dtype, types
from numba.core import cgutils
from numba.core.imputils import lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.core.typing import templates
from numba.extending import NativeValue, models, register_model, unbox

from trafficgym.jit.records import RECORDS, Field, Record, Row

BYTE, WORD = ir.IntType(8), ir.IntType(64)
POINTER = BYTE.as_pointer()


class RecordType(types.Type):
    def __init__(self, record: str) -> None:
        self.record = record
        super().__init__(record)

    def type_of(self, name: str) -> Any:
        field = RECORDS[self.record].fields[name]
        return ColumnType(self.record, name) if field.is_column else value_type(field.item)


class ColumnType(types.Type):
    def __init__(self, record: str, field: str) -> None:
        self.record, self.field = record, field
        super().__init__(f"{record}.{field}")

    @property
    def item(self) -> Any:
        return RECORDS[self.record].fields[self.field].item


@register_model(RecordType)
@register_model(ColumnType)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: RecordType | ColumnType) -> None:
        super().__init__(manager, numba_type, POINTER)


def value_type(item: Any) -> Any:
    """The type that a stored item has inside a kernel. All signed integers widen to 64 bits."""
    if issubclass(item, Record):
        return RecordType(item.key())
    return types.int64 if item in (np.int32, np.int16, np.uint8) else from_dtype(np.dtype(item))


def _stored_type(item: Any) -> Any:
    return value_type(item) if issubclass(item, Record) else from_dtype(np.dtype(item))


def _tag(instruction: Any, name: str) -> Any:
    module = instruction.module
    node = module.add_metadata([name, module.add_metadata(["trafficgym"]), WORD(0)])
    instruction.set_metadata("tbaa", module.add_metadata([node, node, WORD(0)]))
    return instruction


def _load(context: Any, builder: Any, address: Any, item: Any, name: str) -> Any:
    stored = _stored_type(item)
    model = context.data_model_manager[stored]
    data = _tag(builder.load(address, typ=model.get_data_type()), name)
    value = builder.trunc(data, ir.IntType(1)) if item is np.bool_ else data
    return context.cast(builder, value, stored, value_type(item))


def _store(context: Any, builder: Any, address: Any, item: Any, name: str, given: Any) -> None:
    stored = _stored_type(item)
    value = context.cast(builder, *given, stored)
    data = context.data_model_manager[stored].as_data(builder, value)
    _tag(builder.store(data, builder.bitcast(address, data.type.as_pointer())), name)


def _copy_row(builder: Any, target: Any, source: Any, row: type[Row]) -> None:
    cgutils.raw_memmove(builder, target, source, WORD(row.dtype.itemsize), 1)


def offset_by(builder: Any, pointer: Any, count: Any, size: int = 1) -> Any:
    """The address so many items further on."""
    return builder.gep(pointer, [count], inbounds=True, source_etype=ir.ArrayType(BYTE, size))


def _constant(builder: Any, address: Any, kind: Any) -> Any:
    """Only Python writes a column's address and length."""
    load = _tag(builder.load(address, typ=kind), "header")
    load.set_metadata("invariant.load", builder.module.add_metadata([]))
    return load


def data_of(builder: Any, column: Any) -> Any:
    return _constant(builder, column, POINTER)


def _length_of(builder: Any, column: Any) -> Any:
    return _constant(builder, offset_by(builder, column, WORD(8)), WORD)


def _field(builder: Any, owner: RecordType, pointer: Any, name: str) -> tuple[Field, Any]:
    record = RECORDS[owner.record]
    offset = dict(record.dtype.fields or {})[name][1]
    return record.fields[name], offset_by(builder, pointer, WORD(offset)) if offset else pointer


def item_size(column: ColumnType) -> int:
    item = column.item
    return (item.dtype if issubclass(item, Row) else np.dtype(Field(item, False).storage)).itemsize


def element(context: Any, builder: Any, column: ColumnType, value: Any, index: Any) -> Any:
    """The address of one element of a column."""
    if config.BOUNDSCHECK:
        outside = builder.icmp_unsigned(">=", index, _length_of(builder, value))
        with cgutils.if_unlikely(builder, outside):
            context.call_conv.return_user_exc(builder, IndexError, (column.name,))
    return offset_by(builder, data_of(builder, value), index, item_size(column))


@templates.infer_getattr
class _Attributes(templates.AttributeTemplate):
    key = RecordType

    def generic_resolve(self, owner: RecordType, name: str) -> Any:
        return owner.type_of(name) if name in RECORDS[owner.record].fields else None


@lower_getattr_generic(RecordType)
def get_field(context: Any, builder: Any, owner: RecordType, pointer: Any, name: str) -> Any:
    field, address = _field(builder, owner, pointer, name)
    if field.is_in_place or field.is_column:
        return address
    return _load(context, builder, address, field.item, f"{owner.name}.{name}")


@lower_setattr_generic(RecordType)
def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    owner, given = signature.args
    field, address = _field(builder, owner, args[0], name)
    if field.is_in_place:
        _copy_row(builder, address, args[1], field.item)
    else:
        _store(context, builder, address, field.item, f"{owner.name}.{name}", (args[1], given))


@templates.infer_global(operator.getitem)
class _GetItem(templates.AbstractTemplate):
    def generic(self, args: Any, keywords: Any) -> Any:
        if isinstance(args[0], ColumnType) and isinstance(args[1], types.Integer):
            return value_type(args[0].item)(args[0], types.int64)
        return None


@templates.infer_global(operator.setitem)
class _SetItem(templates.AbstractTemplate):
    def generic(self, args: Any, keywords: Any) -> Any:
        if isinstance(args[0], ColumnType) and isinstance(args[1], types.Integer):
            return types.none(args[0], types.int64, value_type(args[0].item))
        return None


@templates.infer_global(len)
class _Length(templates.AbstractTemplate):
    def generic(self, args: Any, keywords: Any) -> Any:
        return types.int64(*args) if isinstance(args[0], ColumnType) else None


@lower_builtin(operator.getitem, ColumnType, types.int64)
def get_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    column = signature.args[0]
    address = element(context, builder, column, *args)
    if issubclass(column.item, Row):
        return address
    return _load(context, builder, address, column.item, column.name)


@lower_builtin(operator.setitem, ColumnType, types.int64, types.Any)
def set_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    column, _, given = signature.args
    address = element(context, builder, column, args[0], args[1])
    if issubclass(column.item, Row):
        _copy_row(builder, address, args[2], column.item)
    else:
        _store(context, builder, address, column.item, column.name, (args[2], given))
    return context.get_dummy_value()


@lower_builtin(len, ColumnType)
def _length(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _length_of(builder, args[0])


@unbox(RecordType)
def _unbox(numba_type: RecordType, struct: Any, call: Any) -> NativeValue:
    address = call.pyapi.object_getattr_string(struct, "address")
    pointer = call.pyapi.long_as_voidptr(address)
    call.pyapi.decref(address)
    return NativeValue(pointer)
