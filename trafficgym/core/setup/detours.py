"""Where a path needs a lane change on a road too short for one, it is made in the next junction."""

from collections import defaultdict
from itertools import pairwise, product

import msgspec
import numpy as np

from trafficgym.scenario import geometry
from trafficgym.scenario.network import Connector, Junction, Network
from trafficgym.scenario.paths import Paths

SPARE = 14.0  # m that a lane change needs beyond the longest vehicle, clear of both junctions


def stranding_turns(network: Network, paths: Paths, is_short: list[bool]) -> set[tuple[int, int]]:
    """The pairs of roads between which some path finds no lane that it could have reached."""
    found: set[tuple[int, int]] = set()
    if not any(is_short):
        return found
    links = defaultdict(list)
    for c in network.connectors:
        turn = network.road_of_lane[c.source], network.road_of_lane[c.target]
        links[turn].append((network.lanes[c.source], c, network.lanes[c.target]))
    for path, name in {(path, name) for (_, name), path in paths.items()}:
        reached = None  # the lanes that it can be on, where it cannot choose
        for turn in pairwise(path):
            if reached is None and not is_short[turn[1]]:
                continue
            usable = [(a, b) for a, c, b in links[turn] if all(x.permits(name) for x in (a, c, b))]
            onward = {b for a, b in usable if reached is None or a in reached}
            if not onward:
                found.add(turn)
            reached = (onward or {usable[0][1]}) if is_short[turn[1]] else None
    return found


def with_detours(network: Network, junction: Junction, stranding: set[tuple[int, int]]) -> Junction:
    """Give every lane a connector for each of these turns. They come after
    the junction's own, and have the signal and the right of way of the one to the same lane."""
    road_of = network.road_of_lane
    turns: dict[tuple[int, int], list[int]] = defaultdict(list)
    for index, c in enumerate(junction.connectors):
        if (turn := (road_of[c.source], road_of[c.target])) in stranding:
            turns[turn].append(index)
    added: list[Connector] = []
    like = list(range(len(junction.connectors)))
    for (road, _), indices in turns.items():
        lanes = network.roads[road].lanes
        existing = {(junction.connectors[i].source, junction.connectors[i].target) for i in indices}
        for lane, index in product(lanes, indices):
            model = junction.connectors[index]
            if (lane.id, model.target) not in existing:
                existing.add((lane.id, model.target))
                shape = geometry.join(lane.shape, network.lanes[model.target].shape)
                added.append(
                    msgspec.structs.replace(
                        model,
                        id=f"{lane.id}>{model.target}",
                        source=lane.id,
                        shape=shape,
                        length=max(geometry.length(shape), 0.1),
                    )
                )
                like.append(index)
    if not added:
        return junction
    yields = None if junction.yields is None else junction.yields[np.ix_(like, like)]
    return msgspec.structs.replace(
        junction, connectors=(*junction.connectors, *added), yields=yields
    )
