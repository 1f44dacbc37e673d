"""Plain data that Python owns as NumPy arrays and kernels reach through one pointer.

A `Row` subclass describes one row of a table. A `Struct` subclass describes a set of scalars,
columns, tables and other structs. Both are declared by annotations alone. `int` and `IntEnum`
fields hold 32 bits and `float` fields are single precision; `Long` and `Double` are the wide forms.
A row within a row, and a `Group` within a struct, are stored in place, so nesting costs nothing.
"""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import (
    Annotated,
    Any,
    ClassVar,
    Generic,
    NamedTuple,
    Self,
    TypeVar,
    get_args,
    get_origin,
    overload,
)

import numpy as np
from numpy.typing import NDArray

Short = Annotated[int, np.int16]
Long = Annotated[int, np.int64]
Unsigned = Annotated[int, np.uint64]
Double = Annotated[float, np.float64]
Bytes = Annotated[NDArray[np.uint8], np.uint8, "column"]
Ints = Annotated[NDArray[np.int32], np.int32, "column"]
Longs = Annotated[NDArray[np.int64], np.int64, "column"]
Floats = Annotated[NDArray[np.float32], np.float32, "column"]
Doubles = Annotated[NDArray[np.float64], np.float64, "column"]

T = TypeVar("T")
RECORDS: dict[str, type["Record"]] = {}
CACHE_LINE = 64  # bytes
_SCALARS = {int: np.int32, float: np.float32, bool: np.bool_}


def enlarged(array: Any, size: int) -> Any:
    """A copy padded with zeros. It starts on a cache line, so that no vector load spans two."""
    raw = np.zeros(size * array.itemsize + CACHE_LINE, np.uint8)
    raw = raw[-raw.ctypes.data % CACHE_LINE :][: size * array.itemsize]
    raw[: array.nbytes] = array.view(np.uint8)
    return raw.view(array.dtype)


class Table(Generic[T]):
    """Annotates a structured array. A kernel indexes it by number, Python also by field name."""

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: Any) -> Any: ...
    def __getitem__(self, index: Any) -> Any:
        raise TypeError("Table is an annotation; the value is a NumPy array")

    def __setitem__(self, index: Any, value: Any) -> None:
        raise TypeError("Table is an annotation; the value is a NumPy array")

    def __len__(self) -> int:
        raise TypeError("Table is an annotation; the value is a NumPy array")


class Structs(Generic[T]):
    """A fixed sequence of structs, which a kernel indexes like a table."""

    def __init__(self, members: Iterable[T]) -> None:
        self._members: list[Any] = list(members)
        self.addresses = np.array([member.address for member in self._members], np.int64)

    def __getitem__(self, index: int) -> T:
        return self._members[index]

    def __iter__(self) -> Iterator[T]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __reduce__(self) -> tuple[Any, ...]:
        return Structs, (self._members,)


@dataclass(frozen=True)
class Along:
    """Annotates a column with an element for each item of some kind. If it is not `indexed` by
    those items, it only has to be as long as their number."""

    kind: str
    indexed: bool = True


@dataclass(frozen=True)
class Into:
    """Annotates a field or column that holds indices of items of some kind."""

    kind: str


class Field(NamedTuple):
    """What an annotation means: one `item`, or a column of them."""

    item: Any  # a NumPy scalar type, or a Record subclass
    is_column: bool
    notes: tuple[Along | Into, ...] = ()

    @classmethod
    def of(cls, annotation: Any) -> "Field":
        origin, args = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            field = cls(args[1], "column" in args) if isinstance(args[1], type) else cls.of(args[0])
            return field._replace(notes=tuple(a for a in args if isinstance(a, Along | Into)))
        if origin in (Table, Structs):
            return cls(args[0], True)
        return cls(
            np.int32 if issubclass(annotation, IntEnum) else _SCALARS.get(annotation, annotation),
            False,
        )

    @property
    def is_in_place(self) -> bool:
        return not self.is_column and issubclass(self.item, Row | Group)

    @property
    def storage(self) -> Any:
        if self.is_column:
            return (np.int64, 2)  # address and length
        if self.is_in_place:
            return self.item.dtype
        return np.int64 if issubclass(self.item, Record) else self.item


class Record:
    fields: ClassVar[dict[str, Field]]
    groups: ClassVar[list[str]]  # the fields that are stored in place
    dtype: ClassVar[np.dtype[Any]]

    def __init_subclass__(cls) -> None:
        declared = {
            name: Field.of(annotation)
            for name, annotation in cls.__annotations__.items()
            if get_origin(annotation) is not ClassVar
        }
        cls.fields = declared
        cls.groups = [name for name, field in declared.items() if field.is_in_place]
        cls.dtype = np.dtype([(name, f.storage) for name, f in declared.items()], align=True)
        RECORDS[cls.key()] = cls

    @classmethod
    def key(cls) -> str:
        return f"{cls.__module__}.{cls.__name__}"

    @classmethod
    @functools.cache
    def flattened(cls) -> list[tuple[tuple[str, ...], Field]]:
        """Its fields and those of the records that it holds in place, each with its path."""
        return [
            ((name, *path), inner)
            for name, field in cls.fields.items()
            for path, inner in (field.item.flattened() if field.is_in_place else [((), field)])
        ]


class Row(Record):
    @classmethod
    def zeros(cls, count: int | tuple[int, ...]) -> Any:
        return np.zeros(count, cls.dtype)

    @classmethod
    def table(cls, **columns: Any) -> Any:
        """Rows from columns of equal length; fields left out are zero."""
        rows = cls.zeros(len(next(iter(columns.values()))))
        for name, values in columns.items():
            rows[name] = values
        return rows


class Struct(Record):
    """Keeps its arrays alive, and a header of their addresses for kernels to read."""

    shared: ClassVar[frozenset[str]] = frozenset()  # fields that copies do not duplicate
    address: ClassVar[int]

    def __init__(self, **values: Any) -> None:
        self._use(np.zeros(1, self.dtype))
        for name, value in values.items():
            setattr(self, name, value)

    def _use(self, header: NDArray[Any]) -> None:
        vars(self).update(_header=header[0], address=header.ctypes.data)
        for name in self.groups:
            vars(self)[name] = group = object.__new__(self.fields[name].item)
            group._use(header[name])

    def __getattr__(self, name: str) -> Any:
        if name not in self.fields:
            raise AttributeError(name)
        return vars(self)["_header"][name].item()

    def __setattr__(self, name: str, value: Any) -> None:
        field, header = self.fields[name], vars(self)["_header"]
        if isinstance(value, Group):
            vars(self)[name].__setstate__(value.__reduce__()[2])
            return
        vars(self).pop(name, None)  # so that after an interrupt, `assign` writes the header again
        if isinstance(value, Structs):
            header[name] = value.addresses.ctypes.data, len(value)
        elif field.is_column:
            dtype = field.item.dtype if issubclass(field.item, Row) else field.item
            self._set_column(name, np.ascontiguousarray(value, dtype))
            return
        elif isinstance(value, Struct):
            header[name] = value.address
        else:
            header[name] = value
            return
        vars(self)[name] = value

    def _set_column(self, name: str, array: NDArray[Any]) -> None:
        mine = vars(self)
        mine.pop(name, None)
        mine["_header"][name] = array.ctypes.data, array.size
        mine[name] = array

    def parts(self) -> dict[str, Any]:
        """The arrays and structs that this struct points to."""
        return {name: value for name, value in vars(self).items() if name in self.fields}

    def assign(self, other: Self) -> None:
        """Become a copy of `other`, at the same address."""
        mine, theirs = vars(self), vars(other)
        for name in self.fields:
            value = theirs.get(name)
            if value is None:
                mine["_header"][name] = theirs["_header"][name]
            elif name in self.shared:
                if mine.get(name) is not value:
                    setattr(self, name, value)
            elif isinstance(value, Struct):
                if name not in mine:
                    setattr(self, name, type(value)())
                mine[name].assign(value)
            elif name in mine and mine[name].shape == value.shape:
                if value.dtype.names:  # bytes copy far faster than fields
                    mine[name].view(np.uint8)[:] = value.view(np.uint8)
                else:
                    mine[name][:] = value
            else:
                self._set_column(name, enlarged(value, len(value)) if len(value) else value)

    def copy(self) -> Self:
        twin = type(self)()
        twin.assign(self)
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        scalars = {
            name: getattr(self, name)
            for name, field in self.fields.items()
            if not field.is_column and not issubclass(field.item, Record)
        }
        return type(self), (), scalars | self.parts()

    def __setstate__(self, values: dict[str, Any]) -> None:
        for name, value in values.items():
            setattr(self, name, value)


class Group(Struct):
    """A struct that is stored within the struct that has it as a field."""
