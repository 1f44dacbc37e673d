"""Writes a grid of any size in the layout of the standard CityFlow sets."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from trafficgym.scenario import geometry

STEPS = ((1, 0), (0, 1), (-1, 0), (0, -1))  # by CityFlow's direction number
TURNS = (("turn_left", 1), ("go_straight", 0), ("turn_right", 3))  # by lane
SPACING, WIDTH, LANE = 300, 15, 4
LEFT, THROUGH, RIGHT = range(3)
GREENS = (  # each a pair of (direction of travel, lane)
    *(
        ((0, lane), (2, lane)) if across == 0 else ((1, lane), (3, lane))
        for lane in (THROUGH, LEFT)
        for across in (0, 1)
    ),
    *(((direction, THROUGH), (direction, LEFT)) for direction in (0, 2, 1, 3)),
)
VEHICLE = {"length": 5.0, "width": 2.0, "minGap": 2.5, "maxSpeed": 11.111, "headwayTime": 2}
VEHICLE |= {"maxPosAcc": 2.0, "maxNegAcc": 4.5, "usualPosAcc": 2.0, "usualNegAcc": 4.5}


def _point(xy: Any) -> dict[str, float]:
    return {"x": float(xy[0]), "y": float(xy[1])}


def _road(x: int, y: int, direction: int) -> str:
    return f"road_{x}_{y}_{direction}"


def _lane(centre: Any, direction: int, lane: int, start: float, end: float) -> Any:
    along = np.array(STEPS[direction], float)
    return centre + np.outer([start, end], along) + along[::-1] * (1, -1) * LANE * (lane + 0.5)


def _links(x: int, y: int) -> list[dict[str, Any]]:
    centre, links = SPACING * np.array([x, y]), []
    for direction, (dx, dy) in enumerate(STEPS):
        for lane, (kind, turn) in enumerate(TURNS):
            leaving = (direction + turn) % 4
            before = _lane(centre, direction, lane, -2 * WIDTH, -WIDTH)
            curves = [
                geometry.join(before, _lane(centre, leaving, end, WIDTH, 2 * WIDTH))
                for end in range(3)
            ]
            paths = [
                {"startLaneIndex": lane, "endLaneIndex": end, "points": [_point(p) for p in curve]}
                for end, curve in enumerate(curves)
            ]
            roads = {"startRoad": _road(x - dx, y - dy, direction), "endRoad": _road(x, y, leaving)}
            links.append({"type": kind, **roads, "laneLinks": paths})
    return links


def write_grid(folder: Path, size: int, interval: float = 12.0) -> tuple[Path, Path]:
    """Every entry sends a vehicle straight across each `interval` seconds."""

    def is_inside(x: int, y: int) -> bool:
        return 1 <= x <= size and 1 <= y <= size

    rights = [3 * direction + RIGHT for direction in range(4)]
    phases = [{"time": 5, "availableRoadLinks": rights}]
    phases += [
        {"time": 30, "availableRoadLinks": rights + [3 * d + lane for d, lane in pair]}
        for pair in GREENS
    ]
    intersections, roads, flows = [], [], []
    for x in range(size + 2):
        for y in range(size + 2):
            ways = [
                (d, dx, dy)
                for d, (dx, dy) in enumerate(STEPS)
                if is_inside(x, y) or is_inside(x + dx, y + dy)
            ]
            for d, dx, dy in ways:
                ends = {
                    "startIntersection": f"i_{x}_{y}",
                    "endIntersection": f"i_{x + dx}_{y + dy}",
                }
                points = [_point((SPACING * (x + k * dx), SPACING * (y + k * dy))) for k in (0, 1)]
                lanes = [{"width": LANE, "maxSpeed": 11.111}] * 3
                roads.append({"id": _road(x, y, d), **ends, "points": points, "lanes": lanes})
                if not is_inside(x, y):
                    route = [_road(x + k * dx, y + k * dy, d) for k in range(size + 1)]
                    flows.append(
                        {
                            "vehicle": VEHICLE,
                            "route": route,
                            "interval": interval,
                            "startTime": 0,
                            "endTime": -1,
                        }
                    )
            node = {
                "id": f"i_{x}_{y}",
                "point": _point((SPACING * x, SPACING * y)),
                "virtual": not is_inside(x, y),
            }
            node["roads"] = [
                id
                for d, dx, dy in ways
                for id in (_road(x, y, d), _road(x + dx, y + dy, (d + 2) % 4))
            ]
            if is_inside(x, y):
                node |= {
                    "width": WIDTH,
                    "roadLinks": _links(x, y),
                    "trafficLight": {"lightphases": phases},
                }
            intersections += [node] if ways else []
    files = folder / "roadnet.json", folder / "flow.json"
    files[0].write_text(json.dumps({"intersections": intersections, "roads": roads}, indent=2))
    files[1].write_text(json.dumps(flows))
    return files
