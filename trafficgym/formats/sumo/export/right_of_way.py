"""A junction's right of way, as SUMO needs it: which links are foes, who gives way, and where."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trafficgym.scenario import geometry
from trafficgym.scenario.geometry import Line
from trafficgym.scenario.network import Connector, Junction
from trafficgym.scenario.pedestrians import Crosswalk
from trafficgym.scenario.signals import Signal

Table = NDArray[np.bool_]
STRIDE = 0.5  # m between the points at which paths are compared
BODY = 1.6  # m: cars on paths that come nearer than this overlap
SHORTEST_WAIT = 2.0  # m: a waiting point nearer to the line than this is of no use


class RightOfWay(NamedTuple):
    """The links are the junction's connectors, and then its crosswalks."""

    kind: str  # SUMO's type of junction
    foes: Table
    response: Table  # [i, j]: link i gives way to j
    states: list[str]  # by link
    waits: list[float]  # by connector: how far in it waits, or 0 for at the line


def _meeting_points(paths: Sequence[tuple[Line, float]]) -> NDArray[np.float64]:
    """[i, j]: how far along path i it first comes near path j, or infinity. Each has a shape and
    a length."""
    from scipy.spatial import KDTree

    points, owners, alongs = [], [], []
    for index, (shape, length) in enumerate(paths):
        shares, drawn = np.linspace(0, 1, int(length / STRIDE) + 2), geometry.distances(shape)
        points.append([np.interp(shares * drawn[-1], drawn, axis) for axis in shape.T])
        owners.append(np.full(len(shares), index))
        alongs.append(shares * length)
    owner, along = np.concatenate(owners), np.concatenate(alongs)
    pairs = KDTree(np.hstack(points).T).query_pairs(BODY, output_type="ndarray")
    pairs = pairs[owner[pairs[:, 0]] != owner[pairs[:, 1]]]
    first = np.full((len(paths),) * 2, np.inf)
    for mine, theirs in (pairs.T, pairs.T[::-1]):
        np.minimum.at(first, (owner[mine], owner[theirs]), along[mine])
    return first


def _same(values: Sequence[Any]) -> Table:
    numbers = np.unique(values, return_inverse=True)[1]
    return np.equal.outer(numbers, numbers)


def _open_together(links: Sequence[Connector | Crosswalk], signals: Mapping[str, Signal]) -> Table:
    together = np.ones((len(links),) * 2, bool)
    for id in {link.signal for link in links if link.signal is not None}:
        own = [index for index, link in enumerate(links) if link.signal == id]
        states = signals[id].states
        is_open = np.array([[state[links[i].link] in "Ggs" for i in own] for state in states])
        together[np.ix_(own, own)] = is_open.T @ is_open
    return together


def _kind(connectors: Sequence[Connector], foes: Table, yields: Table) -> str:
    from scipy.sparse.csgraph import connected_components

    if any(c.has_barrier for c in connectors):
        return "rail_crossing"
    if any(c.signal for c in connectors):
        return "traffic_light"
    if foes.any() and not yields.any():
        if all(c.rule == "s" for c in connectors):
            return "allway_stop"
        if _same([c.target for c in connectors])[foes].all():
            return "zipper"
    if yields.any() and connected_components(yields, connection="strong")[0] < len(yields):
        return "right_before_left"  # only there does SUMO free drivers who all wait for each other
    return "priority_stop" if any(c.rule == "s" for c in connectors) else "priority"


def _state(connector: Connector, kind: str, gives_way: bool) -> str:
    if connector.signal or connector.has_barrier:
        return "o" if gives_way or connector.has_barrier else "O"
    if connector.rule == "s":
        return "w" if kind == "allway_stop" else "s"
    if not gives_way:
        return "M"
    return {"zipper": "Z", "right_before_left": "="}.get(kind, "m")


def _wait(connector: Connector, conflict: float) -> float:
    """Short of the first stream that it gives way to."""
    wait = min(connector.wait_inside, connector.length - 0.1)
    if connector.inner_link is not None:
        return max(wait, connector.length / 100)
    wait = min(wait, conflict)
    return wait if wait >= SHORTEST_WAIT and conflict < np.inf else 0.0


def right_of_way(
    junction: Junction, crosswalks: Sequence[Crosswalk], signals: Mapping[str, Signal]
) -> RightOfWay:
    connectors, n = junction.connectors, len(junction.connectors)
    paths = [(c.shape, c.length) for c in connectors]
    meets = _meeting_points(paths + [(np.array([c.start, c.end]), c.length) for c in crosswalks])
    together = _open_together([*connectors, *crosswalks], signals)
    foes = meets < np.inf
    foes[:n, :n] |= _same([c.target for c in connectors])
    foes[:n, :n] &= ~_same([c.source for c in connectors])
    foes[n:, n:] = False
    response = np.zeros_like(foes)
    if junction.yields is not None:
        response[:n, :n] = junction.yields & foes[:n, :n]
    kind = _kind(connectors, foes[:n, :n], response[:n, :n])
    # Where neither gives way, the first to come goes first. SUMO has that only for two kinds.
    ties = (foes & together & ~response & ~response.T)[:n, :n]
    if kind in ("allway_stop", "zipper"):
        response[:n, :n] = ties
    else:
        is_minor = response[:n].sum(axis=1) > 0  # then the shorter path goes first
        rank = np.argsort(np.lexsort((np.array([c.length for c in connectors]), is_minor)))
        response[:n, :n] |= ties & np.greater.outer(rank, rank)
    first_conflict = np.where(response & together, meets, np.inf).min(axis=1)
    goes_first = np.array([bool(c.signal or c.has_priority) for c in crosswalks], bool)
    response[:n, n:] = foes[:n, n:] & goes_first
    response[n:, :n] = foes[n:, :n] & ~goes_first[:, None]
    gives_way = (response & together).sum(axis=1) > 0
    states = [_state(c, kind, gives_way[index]) for index, c in enumerate(connectors)]
    states += ["M" if first else "m" for first in goes_first]
    waits = [_wait(c, first_conflict[index]) for index, c in enumerate(connectors)]
    return RightOfWay(kind, foes, response, states, waits)
