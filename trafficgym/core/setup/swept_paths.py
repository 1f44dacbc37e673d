"""Finds a junction's conflicts by sweeping vehicle bodies along every pair of its connectors."""

import math

from trafficgym.core.measure.poses import locate
from trafficgym.core.model import FAR, Conflict, ConflictKind, Model
from trafficgym.jit import Floats, Ints, Row, Struct, Table, entry, kernel

STRIDE = 0.5  # m between the poses of a sweep
BRUSH = 0.25  # m by which two bodies may seem to overlap without it being a conflict


class Body(Row):
    x: float  # of its centre, from the start of the junction's first connector
    y: float
    cos: float
    sin: float


class SweptPaths(Struct):
    """A path is one connector driven by one size of vehicle."""

    model: Model
    approach: float  # m of the lanes on either side that are swept too
    connectors: Ints  # by path, as are the next three
    lengths: Floats
    widths: Floats
    first_body: Ints  # and one more, for the end
    bodies: Table[Body]
    conflicts: Table[Conflict]  # paths by paths


@kernel
def _on_path(swept: SweptPaths, c: int, along: float) -> tuple[float, float]:
    model = swept.model
    connector, segment = model.segments[c], c
    if along < 0.0:
        segment = connector.source
        along += model.segments[segment].length
    elif along > connector.length:
        segment, along = connector.target, along - connector.length
    x, y = locate(model, segment, along)
    origin = model.points[model.outlines[swept.connectors[0]].first_point]
    return x - origin.x, y - origin.y


@kernel
def _front_at(swept: SweptPaths, index: int) -> float:
    return index * STRIDE - swept.approach


@kernel
def _place_bodies(swept: SweptPaths, path: int) -> None:
    c, length, first = swept.connectors[path], swept.lengths[path], swept.first_body[path]
    for i in range(swept.first_body[path + 1] - first):
        x, y = _on_path(swept, c, _front_at(swept, i))
        rear_x, rear_y = _on_path(swept, c, _front_at(swept, i) - length)
        chord, body = max(math.hypot(x - rear_x, y - rear_y), 1e-6), swept.bodies[first + i]
        body.cos, body.sin = (x - rear_x) / chord, (y - rear_y) / chord
        body.x, body.y = x - 0.5 * length * body.cos, y - 0.5 * length * body.sin


@kernel
def _separation(swept: SweptPaths, mine: int, a: Body, theirs: int, b: Body) -> float:
    """The widest gap between two rectangles along any of their axes; negative if they overlap."""
    a_long, a_wide = 0.5 * swept.lengths[mine], 0.5 * swept.widths[mine]
    b_long, b_wide = 0.5 * swept.lengths[theirs], 0.5 * swept.widths[theirs]
    dx, dy = b.x - a.x, b.y - a.y
    cos, sin = abs(a.cos * b.cos + a.sin * b.sin), abs(a.cos * b.sin - a.sin * b.cos)
    return max(
        abs(dx * a.cos + dy * a.sin) - a_long - b_long * cos - b_wide * sin,
        abs(dy * a.cos - dx * a.sin) - a_wide - b_long * sin - b_wide * cos,
        abs(dx * b.cos + dy * b.sin) - b_long - a_long * cos - a_wide * sin,
        abs(dy * b.cos - dx * b.sin) - b_wide - a_long * sin - a_wide * cos,
    )


@kernel
def _widen(conflict: Conflict, my_front: float, their_rear: float) -> None:
    """Cover one more pair of poses that overlap, and the stride around them."""
    conflict.kind = ConflictKind.CROSS
    conflict.enter = min(conflict.enter, my_front - STRIDE)
    conflict.leave = max(conflict.leave, their_rear + STRIDE)
    conflict.lag = max(conflict.lag, their_rear - my_front + STRIDE)


@kernel
def _is_approach_short(swept: SweptPaths, path: int) -> bool:
    """Then a vehicle at the line stands mostly in the junction before, which keeps it apart."""
    segments = swept.model.segments
    return segments[segments[swept.connectors[path]].source].length < 0.5 * swept.lengths[path]


@kernel
def _compare(swept: SweptPaths, mine: int, theirs: int) -> None:
    paths = len(swept.connectors)
    forth, back = swept.conflicts[mine * paths + theirs], swept.conflicts[theirs * paths + mine]
    forth.kind = back.kind = ConflictKind.APART
    forth.enter = back.enter = FAR
    forth.leave = back.leave = forth.lag = back.lag = -FAR
    is_guess = _is_approach_short(swept, mine) or _is_approach_short(swept, theirs)
    first, their_first = swept.first_body[mine], swept.first_body[theirs]
    for i in range(swept.first_body[mine + 1] - first):
        j = 0
        while j < swept.first_body[theirs + 1] - their_first:
            gap = _separation(
                swept, mine, swept.bodies[first + i], theirs, swept.bodies[their_first + j]
            )
            is_upstream = _front_at(swept, i) <= 0.0 and _front_at(swept, j) <= 0.0
            if gap < -BRUSH and not (is_upstream and is_guess):
                _widen(forth, _front_at(swept, i), _front_at(swept, j) - swept.lengths[theirs])
                _widen(back, _front_at(swept, j), _front_at(swept, i) - swept.lengths[mine])
            j += max(1, int(gap * (0.4 / STRIDE)))  # no corner moves much faster than the front
    _classify(swept, forth, mine, theirs)
    _classify(swept, back, theirs, mine)
    forth.their_enter, back.their_enter = back.enter, forth.enter


@kernel
def _classify(swept: SweptPaths, conflict: Conflict, mine: int, theirs: int) -> None:
    a = swept.model.segments[swept.connectors[mine]]
    b = swept.model.segments[swept.connectors[theirs]]
    if a.source == b.source:
        conflict.kind, conflict.enter = ConflictKind.DIVERGE, 0.0
        conflict.lag, conflict.leave = max(conflict.lag - STRIDE, 0.0), max(conflict.leave, 0.0)
    elif a.target == b.target:
        conflict.kind, conflict.enter = ConflictKind.MERGE, min(conflict.enter, a.length - STRIDE)
        conflict.lag = max(conflict.lag - STRIDE, b.length - a.length)
    if a.target == b.target:
        conflict.leave = FAR  # it ends with the other's claim, when the exit lane takes over


@entry
def place_bodies(swept: SweptPaths) -> None:
    for path in range(len(swept.connectors)):
        _place_bodies(swept, path)


@entry
def compare_paths(swept: SweptPaths) -> None:
    for mine in range(len(swept.connectors)):
        for theirs in range(mine + 1):
            _compare(swept, mine, theirs)
