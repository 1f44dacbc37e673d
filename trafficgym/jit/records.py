"""Plain data that Python owns as NumPy arrays and kernels reach through one pointer.

A `Row` subclass describes one row of a table. A `Struct` subclass describes a set of scalars,
columns, tables and other structs. Both are declared by annotations alone. `int` fields hold 32
bits and `float` fields are single precision; `Long` and `Double` are their wide forms.
"""

from collections.abc import Iterable, Iterator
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


class Field(NamedTuple):
    """What an annotation means: one `item`, or a column of them."""

    item: Any  # a NumPy scalar type, or a Record subclass
    is_column: bool

    @classmethod
    def of(cls, annotation: Any) -> "Field":
        origin, args = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            return cls(args[1], len(args) > 2)
        if origin in (Table, Structs):
            return cls(args[0], True)
        return cls(_SCALARS.get(annotation, annotation), False)

    @property
    def storage(self) -> Any:
        if self.is_column:
            return (np.int64, 2)  # address and length
        return np.int64 if issubclass(self.item, Record) else self.item


class Record:
    fields: ClassVar[dict[str, Field]]
    dtype: ClassVar[np.dtype[Any]]

    def __init_subclass__(cls) -> None:
        declared = {
            name: Field.of(annotation)
            for name, annotation in cls.__annotations__.items()
            if get_origin(annotation) is not ClassVar
        }
        cls.fields = declared
        cls.dtype = np.dtype([(name, f.storage) for name, f in declared.items()], align=True)
        RECORDS[cls.key()] = cls

    @classmethod
    def key(cls) -> str:
        return f"{cls.__module__}.{cls.__name__}"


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
        header = np.zeros(1, self.dtype)
        vars(self).update(_header=header[0], address=header.ctypes.data)
        for name, value in values.items():
            setattr(self, name, value)

    def __getattr__(self, name: str) -> Any:
        if name not in self.fields:
            raise AttributeError(name)
        return vars(self)["_header"][name].item()

    def __setattr__(self, name: str, value: Any) -> None:
        field, header = self.fields[name], vars(self)["_header"]
        vars(self).pop(name, None)  # so that after an interrupt, `assign` writes the header again
        if isinstance(value, Structs):
            header[name] = value.addresses.ctypes.data, len(value)
        elif field.is_column:
            dtype = field.item.dtype if issubclass(field.item, Row) else field.item
            value = np.ascontiguousarray(value, dtype)
            header[name] = value.ctypes.data, value.size
        elif isinstance(value, Struct):
            header[name] = value.address
        else:
            header[name] = value
            return
        vars(self)[name] = value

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
                mine[name].view(np.uint8)[:] = value.view(np.uint8)  # far faster than by field
            else:
                setattr(self, name, enlarged(value, len(value)))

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
