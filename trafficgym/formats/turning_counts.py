"""Reads turning counts as they are delivered: a row for each junction and period, with a column for
each movement, such as NBL."""

import re
from collections import defaultdict
from collections.abc import Collection
from itertools import pairwise, product
from pathlib import Path

from trafficgym.formats.counts import COUNT_COLUMNS, Pair, Period, check_window
from trafficgym.formats.loaded import HOUR
from trafficgym.formats.sheets import VEHICLES, Column, Sheet, columns_in, read_sheet
from trafficgym.scenario.clock import DAY, time_of_day
from trafficgym.scenario.errors import ScenarioError, located
from trafficgym.scenario.generators.compass import BOUNDS, TURNS, Movements
from trafficgym.scenario.network import Network

USUAL_PERIOD = 900.0  # s
_BOUNDS = {"NB": "north", "SB": "south", "EB": "east", "WB": "west"}
_TURNS = {"L": "l lt left", "T": "t th thru through", "R": "r rt right", "U": "u ut uturn"}
_MOVEMENTS = {
    bound + turn: Column(
        tuple(map("".join, product((bound, f"{_BOUNDS.get(bound, bound)}bound"), words.split()))),
        VEHICLES,
        is_required=False,
        blank="0",
    )
    for bound in BOUNDS
    for turn, words in _TURNS.items()
}
_COLUMNS = {
    "junction": Column(
        ("intersection", "intersection_id", "junction_id", "intid", "node", "location", "site"),
        is_required=False,
        blank="",
    ),
    "time": Column(
        ("begin", "start", "start_time", "begin_time", "interval_start", "interval", "period")
    ),
    "end": Column(("end_time", "interval_end", "until"), is_required=False),
    **_MOVEMENTS,
}
_SUMMARY = re.compile(r"\b(totals?|sum|phf|peak hour)\b", re.IGNORECASE)
_PASSED_OVER = re.compile(r"total|sum|date|day|note|comment|remark", re.IGNORECASE)
_DATE = re.compile(r"^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[ T]+")


def is_by_movement(path: Path) -> bool:
    """A sheet with the columns from and to is not, though its roads have such names."""
    by_roads = {"from", "to"} <= set(columns_in(path, COUNT_COLUMNS))
    return not by_roads and bool(columns_in(path, _MOVEMENTS))


def read_by_movement(
    path: Path,
    network: Network,
    junction: str | None,
    start: float | None,
    duration: float,
    notes: list[str],
) -> dict[Period, dict[Pair, float]]:
    """Vehicles an hour by period and pair of roads. `start` is the window's time of day, by default
    that of the first count. `junction` is for a sheet that has no column of them."""
    sheet = read_sheet(path, _COLUMNS, skips=lambda row: any(map(_SUMMARY.search, row[:3])))
    by_period: dict[Period, dict[Pair, float]] = defaultdict(lambda: defaultdict(float))
    found, known = list[str](), dict[str, Movements]()
    junctions = {junction.id: junction for junction in network.junctions}
    with located(path):
        ids = _junctions(sheet, junction, junctions)
        periods = _periods(sheet, ids, start, found)
        for row, (line, id, (begin, end)) in enumerate(zip(sheet.lines, ids, periods, strict=True)):
            with located(f"line {line}: junction {id!r}"):
                known[id] = known.get(id) or Movements(network, junctions[id].connectors)
                for name in (name for name in _MOVEMENTS if name in sheet and sheet[name][row]):
                    if (count := float(sheet[name][row])) < 0:
                        raise ScenarioError(f"{name} is {count:g}, expected 0 or more vehicles")
                    pair = _roads(known[id], name, found)
                    by_period[begin, end][pair] += count * HOUR / (end - begin)
        used = zip(sheet.lines, periods, strict=True)
        check_window({line: each for line, each in used if each in by_period}, duration, found)
    if unread := [title for title in sheet.unread if not _PASSED_OVER.search(title)]:
        found.append(f"columns that are not read: {', '.join(map(repr, unread))}")
    notes += [f"{path.name}: {note}" for note in dict.fromkeys(found)]
    return {(max(begin, 0.0), end): rates for (begin, end), rates in by_period.items() if end > 0}


def _junctions(sheet: Sheet, given: str | None, known: Collection[str]) -> list[str]:
    """An empty cell stands for the one above it. Letter case counts only where it must."""
    if ("junction" in sheet) == (given is not None):
        raise ScenarioError("expected either a column junction, or the entry's `junction`")
    ids, spellings = list[str](), defaultdict(list)
    for id in known:
        spellings[id.casefold()].append(id)
    cells = sheet.get("junction", [given] * len(sheet.lines))
    for line, cell in zip(sheet.lines, cells, strict=True):
        name = cell or "".join(ids[-1:])
        fitting = [name] if name in known else spellings[name.casefold()]
        if len(fitting) != 1:
            raise ScenarioError(f"line {line}: the scenario has no junction {name!r}")
        ids += fitting
    return ids


def _periods(sheet: Sheet, ids: list[str], start: float | None, notes: list[str]) -> list[Period]:
    """A row lasts until its own end, or else as long as the shortest step between two rows of a
    junction. Counts that go on past midnight are of the next day."""
    begins, ends = list[float](), list[float | None]()
    lines: dict[str, dict[float, int]] = defaultdict(dict)
    latest_of: dict[str, float] = {}
    for row, (line, id) in enumerate(zip(sheet.lines, ids, strict=True)):
        times = re.split(r"\s*(?:-|\u2013|to)\s*", _DATE.sub("", sheet["time"][row].strip('="')))
        times += [_DATE.sub("", sheet["end"][row].strip('="'))] if "end" in sheet else []
        with located(f"line {line}"):
            begin, end = _range(times)
        if (earlier := lines[id].setdefault(begin, line)) != line:
            raise ScenarioError(
                f"lines {earlier} and {line} are both for junction {id!r} at {times[0]}; "
                "keep one day, and one row for all classes of vehicle"
            )
        latest = latest_of.get(id, 0.0)
        if latest // HOUR == 12 and begin // HOUR == 1:
            raise ScenarioError(f"line {line}: {times[0]} follows noon; write 13:00 or 1:00 PM")
        begin += DAY * (latest >= DAY or (latest >= 20 * HOUR and begin < 4 * HOUR))
        latest_of[id] = begin
        begins.append(begin)
        ends.append(None if end is None else begin + ((end - begin) % DAY or DAY))
    steps = (
        b - a
        for (one, a), (other, b) in pairwise(sorted(zip(ids, begins, strict=True)))
        if one == other
    )
    step, first = min(steps, default=None), min(begins) if start is None else start
    if None in ends and step is None:
        notes.append("its rows count as 15 minutes each; for another period, add a column end")
    elif None in ends and step and step > HOUR:
        raise ScenarioError("its rows are more than an hour apart; add a column end")
    step = step or USUAL_PERIOD
    return [(a - first, (b or a + step) - first) for a, b in zip(begins, ends, strict=True)]


def _range(times: list[str]) -> tuple[float, float | None]:
    """In `4:00-4:15 PM`, both are in the afternoon."""
    begin = time_of_day(times[0].zfill(4) if times[0].isdigit() else times[0])
    if len(times) == 1:
        return begin, None
    end = time_of_day(times[-1].zfill(4) if times[-1].isdigit() else times[-1])
    return begin + DAY / 2 * (DAY / 2 < end - begin < DAY), end


def _roads(movements: Movements, name: str, notes: list[str]) -> Pair:
    """Trips that begin at an approach come along all of it, and not just its turn pockets."""
    road, turn = movements.approach(name[:2]), name[2]
    own = [movement for movement in movements.all if movement.source == road]
    if turn == "U" and own and not any(movement.turn == "U" for movement in own):
        turn = "R" if movements.network.left_hand else "L"
        notes.append(f"U-turns that the map lacks count as {TURNS[turn]}s")
    found = [movement for movement in own if movement.turn == turn]
    if len(found) != 1:
        known = ", ".join(map(movements.name, movements.all))
        raise ScenarioError(
            f"{name} has vehicles, but {len(found) or 'no'} movements fit it; there are {known}"
        )
    return movements.lead_in(found[0].source)[0], found[0].target
