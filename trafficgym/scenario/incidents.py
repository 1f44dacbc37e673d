"""Things that go wrong on the road."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct, structs

from trafficgym.scenario import limits
from trafficgym.scenario.errors import out_of_range
from trafficgym.scenario.network import Network


class Incident(Struct, frozen=True, forbid_unknown_fields=True):
    """`stop` halts a vehicle, `block` obstructs a lane, `close` shuts a road to new traffic,
    `divert` sends those who pass a sign round a road, if there is a way, and `limit` changes the
    speed limit of a road or a lane. Times count from the window's start."""

    kind: Literal["stop", "block", "close", "divert", "limit"]
    target: str
    begin: float = 0.0
    end: float = limits.DURATION
    position: float | None = None  # of a block, along the lane; None is half way
    speed: float | None = None  # the new limit
    signs: tuple[str, ...] = ()  # the roads on which a diversion is announced
    share: float = 1.0  # of the drivers there, who follow it
    exempt: tuple[str, ...] = ()  # vehicle classes that do not

    def problems(self, network: Network) -> Iterator[str]:
        name = f"incident {self.kind} on {self.target!r}"
        yield from out_of_range(
            name, self, {"begin": (0, limits.DURATION), "end": (self.begin, 2 * limits.DURATION)}
        )
        is_lane, is_road = self.target in network.lanes, self.target in network.road_index
        if self.kind == "block":
            if not is_lane:
                yield f"{name}: expected the id of a lane"
            elif self.position is not None:
                length = network.lanes[self.target].length
                yield from out_of_range(name, self, {"position": (0, length)})
        elif self.kind == "close":
            if not is_road:
                yield f"{name}: expected the id of a road"
        elif self.kind == "divert":
            if not (is_road and self.signs and all(id in network.road_index for id in self.signs)):
                yield f"{name}: expected the id of a road, and the ids of roads as its signs"
            yield from out_of_range(name, self, {"share": (0, 1)})
        elif self.kind == "limit":
            if not (is_lane or is_road):
                yield f"{name}: expected the id of a road or a lane"
            if self.speed is None:
                yield f"{name}: expected a speed"
            else:
                yield from out_of_range(name, self, {"speed": (0.2, limits.SPEED)})
        elif self.kind != "stop":
            yield f"{name}: expected the kind stop, block, close, divert or limit"


def counted_from(start: float, incidents: Iterable[Incident]) -> tuple[Incident, ...]:
    """With times that count from a later moment. Those that are over by then are left out."""
    return tuple(
        structs.replace(
            incident,
            begin=max(incident.begin - start, 0.0),
            end=min(incident.end - start, 2 * limits.DURATION),
        )
        for incident in incidents
        if max(incident.begin, start) < incident.end and incident.begin - start <= limits.DURATION
    )
