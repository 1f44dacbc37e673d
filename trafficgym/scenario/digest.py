"""A hash that tells scenarios apart by what they simulate."""

import hashlib
from typing import Any

import msgspec

from trafficgym.scenario.scenario import Scenario


def digest(value: Any) -> str:
    """Of a scenario, or of any plain data. It is the same in every process."""
    if isinstance(value, Scenario):
        network, demand = value.network, value.demand
        value = (
            (network.roads, network.junctions, network.signals, network.left_hand),
            (demand.flows, demand.routes, demand.drivers),
            (value.begin, value.duration, value.scale, value.incidents),
            (value.discretionary_changes, value.reroute_share, value.routes_by_speeds),
            (value.pedestrians.crosswalks, value.pedestrians.walks, value.pedestrians.flows),
        )
    encoded = msgspec.msgpack.encode(value, enc_hook=_plain, order="deterministic")
    return hashlib.sha256(encoded).hexdigest()[:20]


def _plain(array: Any) -> Any:
    return array.shape, array.tobytes()
