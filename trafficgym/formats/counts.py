"""Reads sheets of demand: origins and destinations, or turning counts."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from trafficgym.formats.loaded import HOUR, nothing_departs
from trafficgym.formats.sheets import CLOCK, PER_HOUR, SECONDS, VEHICLES, Column, Sheet, read_sheet
from trafficgym.scenario.errors import ScenarioError, located

Pair = tuple[str, str]
Period = tuple[float, float]
_AMOUNTS = {
    "rate": Column(("flow_rate",), PER_HOUR, False),
    "count": Column(("vehicles", "trips"), VEHICLES, False),
    "volume": Column(("flow",), {**PER_HOUR, **VEHICLES}, False),  # people mean either by it
}
_TIMES = {
    "begin": Column(("start", "begin_time", "start_time", "from_time"), SECONDS, False),
    "end": Column(("stop", "until", "end_time", "stop_time", "to_time"), SECONDS, False),
}
_REST = _AMOUNTS | _TIMES
OD_COLUMNS = {"origin": Column(("from",)), "destination": Column(("to",)), **_REST}
COUNT_COLUMNS = {"from": Column(("from_road",)), "to": Column(("to_road",)), **_REST}
_REMARK = re.compile("(note|comment|remark|description)s?", re.IGNORECASE)
_OF_TIME = re.compile(
    r"time|hour|minute|period|interval|duration|begin|start|finish|(\b|_)end|^(from|to|t\d?)$",
    re.IGNORECASE,
)


def read_rates(
    path: Path,
    columns: dict[str, Column],
    duration: float,
    given: tuple[float | None, float | None],
    notes: list[str],
) -> dict[Period, dict[Pair, float]]:
    """Vehicles an hour by period, and by the pair of ids in the first two columns. A row's times
    are its own, or else those `given` for the whole sheet, or else the window's."""
    sheet, found = read_sheet(path, columns), list[str]()
    pairs = list(zip(*(sheet[name] for name in list(columns)[:2]), strict=True))
    times = []
    for name, value, usual in zip(_TIMES, given, (0.0, duration), strict=True):
        if name in sheet and value is not None:
            found.append(f"its column {name} is used, and not the entry's {name}")
        own = sheet.get(name, usual if value is None else value)
        times.append(np.broadcast_to(own, len(pairs)).tolist())
    periods: list[Period] = list(zip(*times, strict=True))
    by_period: dict[Period, dict[Pair, float]] = defaultdict(lambda: defaultdict(float))
    with located(path):
        rates = _rates(sheet, periods)
        _check_unread(sheet, pairs, periods, found)
        _check_times(sheet, pairs, periods, found)
        used = zip(sheet.lines, periods, rates, strict=True)
        check_window({line: period for line, period, rate in used if rate}, duration, found)
    for period, pair, rate in zip(periods, pairs, rates, strict=True):
        by_period[period][pair] += rate
    notes += [f"{path.name}: {note}" for note in found]
    return by_period


def _rates(sheet: Sheet, periods: list[Period]) -> list[float]:
    names = [name for name in _AMOUNTS if name in sheet]
    if len(names) != 1:
        raise ScenarioError(
            "expected one column rate (an hour) or count (in the period), in the header "
            f"{[*sheet.titles.values(), *sheet.unread][:20]}"
        )
    name, rates = names[0], []
    unit = sheet.unit(name)
    for line, (begin, end), amount in zip(sheet.lines, periods, sheet[name].tolist(), strict=True):
        if amount < 0 or end <= begin:
            raise ScenarioError(
                f"line {line}: expected 0 or more vehicles, and an end after the begin; it has "
                f"{amount:g} from {begin:g} to {end:g} s, counted from the window's start"
            )
        if name == "volume" and not unit and end - begin != HOUR:
            raise ScenarioError(
                f"line {line}: {sheet.titles[name]!r} may be for an hour or for the row's "
                f"{end - begin:g} s; call the column rate (an hour) or count (in the period)"
            )
        is_count = name != "rate" and unit in VEHICLES
        rates.append(amount * HOUR / (end - begin) if is_count else amount)
    return rates


def _check_unread(sheet: Sheet, pairs: list[Pair], periods: list[Period], notes: list[str]) -> None:
    """A column that is not read is an error where it may change what the rows mean."""
    rows = dict(zip(sheet.lines, zip(pairs, periods, strict=True), strict=True))
    unread = {title: cells for title, cells in sheet.unread.items() if not _REMARK.fullmatch(title)}
    for title, cells in unread.items():
        is_of_time = _OF_TIME.search(title) or any(map(CLOCK.match, cells.values()))
        if is_of_time and not _TIMES.keys() <= sheet.keys():
            raise ScenarioError(
                f"the column {title!r} is not understood; give times in columns begin and end, "
                "or remove it"
            )
        first: dict[tuple[Pair, Period], tuple[int, str]] = {}
        for line, cell in cells.items():
            earlier, other = first.setdefault(rows[line], (line, cell))
            if other != cell:
                raise ScenarioError(
                    f"lines {earlier} and {line} are for one pair and period, and differ in the "
                    f"column {title!r}, which is not understood; give each row its begin and "
                    "end, or remove the column to have them added up"
                )
    if unread:
        notes.append(f"columns that are not read: {', '.join(map(repr, unread))}")


def _check_times(sheet: Sheet, pairs: list[Pair], periods: list[Period], notes: list[str]) -> None:
    missing = _TIMES.keys() - sheet.keys()
    if len(missing) == 1 and len(set(zip(pairs, periods, strict=True))) > len(set(pairs)):
        raise ScenarioError(f"the rows of a pair would overlap; add a column {min(missing)}")
    if not (missing or sheet.unit("end")) and all(end - begin < 60 for begin, end in periods):
        notes.append("every row lasts under a minute; for other units write `end (min)` or `7:15`")


def check_window(periods: dict[int, Period], duration: float, notes: list[str]) -> None:
    """`periods` are those of the lines that have vehicles."""
    if not periods:
        notes.append("every row is zero")
    elif not any(begin < duration and end > 0 for begin, end in periods.values()):
        error = nothing_departs(0, duration, min(periods.values())[0])
        raise ScenarioError(f"{error}, and times count from the window's start")
    if lines := [line for line, (begin, end) in periods.items() if begin < 0 or end > duration]:
        notes.append(
            f"{len(lines)} of its rows lie wholly or partly outside the window of {duration:g} s; "
            f"the first is line {lines[0]}"
        )
