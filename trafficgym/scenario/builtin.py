"""The scenarios that are known by name. Each is generated, with random demand."""

import math
import re
from collections.abc import Callable
from itertools import pairwise, permutations

import msgspec

from trafficgym.scenario import limits
from trafficgym.scenario.drivers import CLASSES, Driver
from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.generators.builder import Builder
from trafficgym.scenario.generators.movements import Control
from trafficgym.scenario.generators.town import town
from trafficgym.scenario.scenario import Scenario

COMPASS = {"E": (1, 0), "N": (0, 1), "W": (-1, 0), "S": (0, -1)}
TURN_SHARES = (0.15, 0.7, 0.15)  # right, straight, left
MOTORWAY = 30.0  # m/s


def _four_arms(
    name: str, control: Control, lanes: dict[str, int], rates: dict[str, float]
) -> Scenario:
    builder = Builder(name).junction("C", 0, 0, control=control)
    arms = list(COMPASS)
    for index, (arm, (x, y)) in enumerate(COMPASS.items()):
        builder.junction(arm, 300 * x, 300 * y)
        builder.road(arm, "C", lanes=lanes[arm], two_way=True, priority=int(arm in "EW"))
        exits = [(f"{arm}-C", f"C-{arms[(index + turn) % 4]}") for turn in (1, 2, 3)]
        builder.flow(dict(zip(exits, TURN_SHARES, strict=True)), rates[arm], id=arm, fixed=True)
    return builder.build()


def intersection() -> Scenario:
    """One signal with four phases and three lanes on each arm."""
    rates = {"E": 650.0, "W": 800.0, "N": 450.0, "S": 350.0}
    return _four_arms("intersection", "signal", dict.fromkeys(COMPASS, 3), rates)


def major_minor() -> Scenario:
    """A busy road and a quiet street, which a greedy controller starves."""
    builder = Builder("major-minor").junction("C", 0, 0, control="signal")
    for arm, opposite in zip("ENWS", "WSEN", strict=True):
        is_major = arm in "EW"
        builder.junction(arm, 300 * COMPASS[arm][0], 300 * COMPASS[arm][1])
        turns = ("sr", "s") if is_major else None
        builder.road(arm, "C", lanes=2 if is_major else 1, two_way=True, turns=turns)
        builder.flow([f"{arm}-C", f"C-{opposite}"], 1700 if is_major else 20, id=arm, fixed=True)
    return builder.build()


def crossroads(control: Control = "right-before-left") -> Scenario:
    """Four equal streets and no signal."""
    return _four_arms(
        "crossroads", control, dict.fromkeys(COMPASS, 1), dict.fromkeys(COMPASS, 150.0)
    )


def arterial(signals: int = 5, spacing: float = 300.0) -> Scenario:
    """A line of signals whose plans form an eastbound green wave."""
    builder = Builder("arterial").junction("W", -spacing, 0).junction("E", signals * spacing, 0)
    names = [f"J{index}" for index in range(signals)]
    for start, end in pairwise(["W", *names, "E"]):
        builder.road(start, end, lanes=3, two_way=True)
    west, east = ("W-J0", "J0-W"), (f"E-{names[-1]}", f"{names[-1]}-E")
    builder.flow([west[0], east[1]], 650, id="eastbound", fixed=True)
    builder.flow([east[0], west[1]], 450, id="westbound", fixed=True)
    for index, name in enumerate(names):
        builder.junction(
            name,
            index * spacing,
            0,
            control="signal",
            offset=index * spacing / 12.5,
            turns_across="permissive",
        )
        for arm, opposite in ("NS", "SN"):
            side = f"{arm}{index}"
            builder.junction(side, index * spacing, 200 * COMPASS[arm][1])
            builder.road(side, name, two_way=True)
            entry, across = f"{side}-{name}", f"{name}-{opposite}{index}"
            shares = {(entry, across): 0.6, (entry, west[1]): 0.2, (entry, east[1]): 0.2}
            builder.flow(shares, 140, id=side, fixed=True)
            turning = {(main[0], f"{name}-{side}"): 1.0 for main in (west, east)}
            builder.flow(turning, 50, id=f"to{side}", fixed=True)
    return builder.build()


def grid(rows: int, columns: int, spacing: float = 300.0, rate: float = 400.0) -> Scenario:
    """Signals in rows and columns. Each entry sends `rate` vehicles an hour, which go straight
    across or turn once."""
    if not (1 <= rows <= limits.GRID_SIDE and 1 <= columns <= limits.GRID_SIDE):
        raise ScenarioError(f"grid-{rows}x{columns}: expected sides of 1 to {limits.GRID_SIDE}")
    builder = Builder(f"grid-{rows}x{columns}")

    def name(x: int, y: int) -> str:
        return f"J{x}_{y}"

    def is_inside(x: int, y: int) -> bool:
        return 1 <= x <= columns and 1 <= y <= rows

    def onward(x: int, y: int, dx: int, dy: int) -> tuple[str, ...]:
        points = [(x, y), (x + dx, y + dy)]
        while is_inside(*points[-1]):
            points.append((points[-1][0] + dx, points[-1][1] + dy))
        return tuple(f"{name(*a)}-{name(*b)}" for a, b in pairwise(points))

    for x in range(columns + 2):
        for y in range(rows + 2):
            inward = [(dx, dy) for dx, dy in COMPASS.values() if is_inside(x + dx, y + dy)]
            if is_inside(x, y):
                builder.junction(name(x, y), x * spacing, y * spacing, control="signal")
                for dx, dy in COMPASS.values():
                    builder.road(name(x, y), name(x + dx, y + dy), lanes=3)
            elif inward:
                ((dx, dy),) = inward
                builder.junction(name(x, y), x * spacing, y * spacing)
                builder.road(name(x, y), name(x + dx, y + dy), lanes=3)
                straight = onward(x, y, dx, dy)
                shares = {straight: len(straight) - 1.0}
                for k in range(1, len(straight)):
                    for turn in ((-dy, dx), (dy, -dx)):
                        shares[straight[:k] + onward(x + k * dx, y + k * dy, *turn)] = 0.5
                builder.flow(shares, rate, id=name(x, y), fixed=True)
    return builder.build()


def _arc(radius: float, start: float, end: float, points: int) -> list[tuple[float, float]]:
    angles = (start + (end - start) * step / points for step in range(1, points))
    return [(radius * math.cos(angle), radius * math.sin(angle)) for angle in angles]


def roundabout(radius: float = 22.0, rate: float = 300.0) -> Scenario:
    """One circulating lane, to which four entries yield."""
    builder = Builder("roundabout")
    arms = list(COMPASS)
    for index, (arm, (x, y)) in enumerate(COMPASS.items()):
        builder.junction(arm, 250 * x, 250 * y).junction(
            f"R{arm}", radius * x, radius * y, control="roundabout"
        )
        builder.road(arm, f"R{arm}", two_way=True)
        arc = _arc(radius, index * math.pi / 2, (index + 1) * math.pi / 2, 12)
        builder.road(f"R{arm}", f"R{arms[(index + 1) % 4]}", via=arc, speed=8.5, priority=1)
    for start, end in permutations(arms, 2):
        builder.flow([f"{start}-R{start}", f"R{end}-{end}"], rate / 3, id=start + end, fixed=True)
    return builder.build()


def ring(
    lanes: int = 1,
    length: float = 1000.0,
    vehicles: int | None = None,
    driver: Driver | None = None,
    duration: float = 3600.0,
) -> Scenario:
    """A closed loop with evenly spaced vehicles. The default drivers accelerate gently, so that
    jam waves grow."""
    builder = Builder("ring", duration=duration)
    radius = length / math.tau - 1.6 * lanes
    builder.junction("A", radius, 0).junction("B", -radius, 0)
    for start, end, angle in (("A", "B", 0.0), ("B", "A", math.pi)):
        arc = _arc(radius, angle, angle + math.pi, 90)
        builder.road(start, end, lanes=lanes, speed=MOTORWAY, via=arc)
    driver = driver or msgspec.structs.replace(
        CLASSES["normal"], accel=0.8, decel=1.8, headway=1.3, spread=0.02, speed_spread=0.02
    )
    laps = math.ceil(1.3 * MOTORWAY * duration / length) + 1
    count = round(lanes * length / 25) if vehicles is None else vehicles
    for index in range(count):
        half, share = divmod(2 * index / count, 1)
        route = [("A-B", "B-A"), ("B-A", "A-B")][int(half)] * laps
        lane = builder.network.roads[0].lanes[index % lanes]
        position = driver.length + share * (lane.length - driver.length / 2)
        builder.vehicle(route, driver=driver, lane=index % lanes, position=position, speed=0.0)
    return builder.build()


def on_ramp(main_rate: float = 2800.0, ramp_rate: float = 700.0) -> Scenario:
    """A two-lane motorway, and a ramp with a 300 m merging lane."""
    builder = Builder("on-ramp")
    for id, x, y in (("A", -2000, 0), ("B", 0, 0), ("C", 340, 0), ("D", 1200, 0), ("R", -400, -70)):
        builder.junction(id, x, y)
    for start, end, lanes in (("A", "B", 2), ("B", "C", 3), ("C", "D", 2)):
        builder.road(start, end, lanes=lanes, speed=MOTORWAY)
    builder.road("R", "B", speed=22.0)
    builder.flow(["A-B", "C-D"], main_rate, id="main", fixed=True)
    builder.flow(["R-B", "C-D"], ramp_rate, id="ramp", fixed=True)
    return builder.build()


GENERATORS: dict[str, Callable[[], Scenario]] = {
    "intersection": intersection,
    "major-minor": major_minor,
    "arterial": arterial,
    "crossroads": crossroads,
    "roundabout": roundabout,
    "ring": ring,
    "on-ramp": on_ramp,
}
NAMES = (*GENERATORS, "grid-RxC", "ring-LANES", "town-SEED", "split-town-SEED")


_NUMBERED: dict[str, Callable[..., Scenario]] = {
    r"grid-(\d{1,9})x(\d{1,9})": grid,
    r"ring-([1-9])": ring,
    r"town-(\d{1,9})": town,
    r"split-town-(\d{1,9})": lambda seed: town(seed, split=True),
}


def is_built_in(name: str) -> bool:
    return name in GENERATORS or any(re.fullmatch(pattern, name) for pattern in _NUMBERED)


def builtin(name: str) -> Scenario | None:
    for pattern, generate in _NUMBERED.items():
        if found := re.fullmatch(pattern, name):
            return generate(*map(int, found.groups()))
    return GENERATORS[name]() if name in GENERATORS else None
