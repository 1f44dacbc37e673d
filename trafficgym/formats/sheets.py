"""Reads CSV files as people save them: any usual separator, titles above the header, empty rows,
any letter case, units in the header, and decimal commas."""

import csv
import io
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trafficgym.formats.files import read_text, reading
from trafficgym.scenario.errors import ScenarioError

Units = Mapping[str, float]
METRES: Units = {"": 1, "m": 1, "km": 1000, "cm": 0.01, "ft": 0.3048, "feet": 0.3048}
SECONDS: Units = {"": 1, "s": 1, "sec": 1, "ms": 0.001, "min": 60, "h": 3600}
SPEEDS: Units = {"": 1, "m/s": 1, "km/h": 1 / 3.6, "kph": 1 / 3.6, "mph": 0.44704, "ft/s": 0.3048}
VEHICLES: Units = {"": 1, "veh": 1, "vehicles": 1}
PER_HOUR: Units = {"": 1, "veh/h": 1, "vehicles/h": 1, "vph": 1, "veh/min": 60, "veh/s": 3600}
SEPARATORS = ",;\t|"
HEADER_WITHIN = 30  # rows
CLOCK = re.compile(r"(\d{1,3}):(\d\d)(?::(\d\d(?:\.\d+)?))?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # a thousand, or one and a bit?


class Column(NamedTuple):
    aliases: tuple[str, ...] = ()
    units: Units | None = None  # None: it holds text
    is_required: bool = True
    blank: str | None = None  # what an empty cell, or one with only a dash or a star, stands for


class Sheet(dict[str, NDArray[Any]]):
    """The columns that were found, in SI units."""

    lines: list[int]  # of each row, in the file
    titles: dict[str, str]  # of the columns, as the file has them
    unread: dict[str, dict[int, str]]  # the filled cells of the other columns, by title and line

    def unit(self, name: str) -> str:
        return _heading(self.titles[name])[1]


def _heading(cell: str) -> tuple[str, str]:
    """A header's name, without case or punctuation, and its unit."""
    name, unit = re.fullmatch(
        r"(.*?)\s*(?:[(\[]([^()\[\]]*)[)\]])?", cell.strip().lower()[:200], re.DOTALL
    ).groups("")  # type: ignore[union-attr]
    return re.sub(r"[\W_]+", "", name), unit.strip()


def _match(
    header: list[str], columns: Mapping[str, Column], mapping: Mapping[str, str]
) -> dict[str, int]:
    headings, found = [_heading(cell)[0] for cell in header], {}
    for name, column in columns.items():
        for wanted in [mapping[name]] if name in mapping else [name, *column.aliases]:
            if (key := _heading(wanted)[0]) in headings:
                if headings.count(key) > 1:
                    raise ScenarioError(f"two columns are called {wanted!r}")
                found[name] = headings.index(key)
                break
    return found


def _rows(text: str, separator: str) -> Any:
    return csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)


def _header(
    text: str, columns: Mapping[str, Column], mapping: Mapping[str, str]
) -> tuple[dict[str, int], str, int, list[str]]:
    """The row that has most of the columns: where they are, its separator, its index, its cells."""
    tries = [
        (_match(row, columns, mapping), separator, index, row)
        for separator in SEPARATORS
        for index, row in enumerate(islice(_rows(text, separator), HEADER_WITHIN))
    ]
    return max(tries, key=lambda each: len(each[0]), default=({}, ",", 0, []))


def columns_in(path: Path, columns: Mapping[str, Column]) -> list[str]:
    with reading(path):
        return list(_header(read_text(path), columns, {})[0])


def read_sheet(
    path: Path,
    columns: Mapping[str, Column],
    mapping: Mapping[str, str] | None = None,
    skips: Callable[[list[str]], bool] = lambda row: False,
) -> Sheet:
    """`mapping` gives the file's own header for a name, and `skips` the rows to pass over."""
    mapping = mapping or {}
    with reading(path):
        if unknown := mapping.keys() - columns.keys():
            raise ScenarioError(
                f"cannot map {min(unknown)!r}; the columns are {', '.join(columns)}"
            )
        text = read_text(path)
        found, separator, index, header = _header(text, columns, mapping)
        needed = [name for name, column in columns.items() if column.is_required or name in mapping]
        if missing := [mapping.get(name, name) for name in needed if name not in found]:
            raise ScenarioError(
                f"no column {missing[0]!r} in the header {[cell[:40] for cell in header[:20]]}"
            )
        reader = _rows(text, separator)
        body = [
            (reader.line_num, row)
            for row in islice(reader, index + 1, None)
            if "".join(row).strip() and row != header and not skips(row)
        ]
        if not body:
            raise ScenarioError("there are no rows below the header")
        for line, row in body:
            if "".join(row[len(header) :]).strip():
                raise ScenarioError(f"line {line}: {len(row)} cells under {len(header)} headers")
        return _sheet([title.strip() for title in header], body, found, columns)


def _sheet(
    header: list[str],
    body: list[tuple[int, list[str]]],
    found: dict[str, int],
    columns: Mapping[str, Column],
) -> Sheet:
    cells: dict[int, list[tuple[int, str]]] = {at: [] for at in found.values()}
    others: dict[int, dict[int, str]] = defaultdict(dict)
    for line, row in body:
        for at, column in cells.items():
            column.append((line, row[at].strip() if at < len(row) else ""))
        for at, (title, cell) in enumerate(zip(header, row, strict=False)):
            if title and at not in cells and cell.strip():
                others[at][line] = cell.strip()
    for name, at in found.items():
        if (blank := columns[name].blank) is not None:
            cells[at] = [
                (line, cell if cell.strip("-\u2013*") else blank) for line, cell in cells[at]
            ]
    numeric = (cell for name, at in found.items() if columns[name].units for _, cell in cells[at])
    mark = _decimal_mark(numeric)
    sheet = Sheet(
        (name, _values(cells[at], header[at], columns[name], mark)) for name, at in found.items()
    )
    sheet.lines = [line for line, _ in body]
    sheet.titles = {name: header[at] for name, at in found.items()}
    sheet.unread = {header[at]: filled for at, filled in others.items()}
    return sheet


def _decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that the file's clear cases use; None if it has only unclear ones."""
    for cell in cells:
        marks = re.findall("[.,]", cell)
        if marks and not _GROUPED.fullmatch(cell) and marks.count(marks[-1]) == 1:
            return marks[-1]
    return None


def _values(
    cells: list[tuple[int, str]], title: str, column: Column, mark: str | None
) -> NDArray[Any]:
    if (units := column.units) is None:
        for line in (line for line, cell in cells if not cell and column.blank is None):
            raise ScenarioError(f"line {line}: {title} is empty")
        return np.array([cell for _, cell in cells], object)
    if (unit := _heading(title)[1]) not in units:
        raise ScenarioError(
            f"the unit of {title!r} is unknown, expected one of {', '.join(filter(None, units))}"
        )
    return (
        np.array(
            [
                _number(cell, line, title, mark, units is SECONDS and not unit)
                for line, cell in cells
            ]
        )
        * units[unit]
    )


def _number(cell: str, line: int, title: str, mark: str | None, may_be_clock: bool) -> float:
    if may_be_clock and (clock := CLOCK.fullmatch(cell)):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3] or 0)
    if mark is None and _GROUPED.fullmatch(cell):
        raise ScenarioError(
            f"line {line}: {title} is {cell!r}, which may or may not be in "
            "thousands; write it without a separator"
        )
    grouping = "." if mark == "," else ","
    plain = re.sub(rf"(?<=\d)[{grouping} '\u00a0\u202f](?=\d{{3}}(?!\d))", "", cell).replace(
        "\u2212", "-"
    )
    try:
        value = math.nan if grouping in plain else float(plain.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ScenarioError(f"line {line}: {title} is {cell[:40]!r}, expected a number")
    return value
