"""On a road too short for a lane change, the change is made inside the next junction instead."""

from collections import defaultdict

import msgspec
import numpy as np

from trafficgym.scenario import geometry
from trafficgym.scenario.network import Connector, Junction, Network

SPARE = 10.0  # m that a lane change needs beyond the length of the longest vehicle


def with_detours(network: Network, junction: Junction, is_short: list[bool]) -> Junction:
    """Give every lane of a short road a connector for each of the road's turns. They come after
    the junction's own, and have the signal and the right of way of the nearest of those."""
    road_of = network.road_of_lane
    turns: dict[tuple[int, int], list[int]] = defaultdict(list)
    for index, c in enumerate(junction.connectors):
        if is_short[road_of[c.source]]:
            turns[road_of[c.source], road_of[c.target]].append(index)
    added: list[Connector] = []
    like = list(range(len(junction.connectors)))
    for (road, _), indices in turns.items():
        lanes = network.roads[road].lanes
        position = {lane.id: index for index, lane in enumerate(lanes)}
        for lane in lanes:
            options = [junction.connectors[index] for index in indices]
            apart = [abs(position[c.source] - position[lane.id]) for c in options]
            if min(apart) > 0:
                nearest = options[apart.index(min(apart))]
                shape = geometry.join(lane.shape, network.lanes[nearest.target].shape)
                added.append(
                    msgspec.structs.replace(
                        nearest,
                        id=f"{lane.id}>{nearest.target}",
                        source=lane.id,
                        shape=shape,
                        length=max(geometry.length(shape), 0.1),
                    )
                )
                like.append(indices[apart.index(min(apart))])
    if not added:
        return junction
    yields = None if junction.yields is None else junction.yields[np.ix_(like, like)]
    return msgspec.structs.replace(junction, connectors=(*junction.connectors, *added), yields=yields)
