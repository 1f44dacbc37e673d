"""Writes speed limits as variable speed signs, and closures and diversions as rerouters."""

from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from trafficgym.formats.sumo.export.elements import element
from trafficgym.formats.sumo.export.names import Names
from trafficgym.scenario.incidents import Incident
from trafficgym.scenario.scenario import Scenario

OWN_LIMIT = -1.0


def _signs(scenario: Scenario, names: Names) -> Iterator[Element]:
    """One for each lane. Where two limits overlap, the one that is listed later holds."""
    network, by_lane = scenario.network, defaultdict(list)
    for limit in (incident for incident in scenario.incidents if incident.kind == "limit"):
        road = network.road_index.get(limit.target)
        for lane in [network.lanes[limit.target]] if road is None else network.roads[road].lanes:
            by_lane[names.lanes[lane.id]].append(limit)
    for lane_id, limits in by_lane.items():
        steps = []
        for time in sorted({time for limit in limits for time in (limit.begin, limit.end)}):
            speeds = [OWN_LIMIT, *(each.speed for each in limits if each.begin <= time < each.end)]
            steps.append(element("step", time=scenario.begin + time, speed=speeds[-1]))
        yield element("variableSpeedSign", *steps, id=lane_id, lanes=lane_id)


def shuts_out(incident: Incident) -> bool:
    """Whether SUMO bans some vehicles from a road, and does not only send them round it."""
    return incident.kind == "close" or (incident.kind == "divert" and bool(incident.exempt))


def _rerouter(scenario: Scenario, names: Names, incident: Incident, id: str) -> Element:
    """Everyone hears of a closure, wherever they are."""
    is_closed = incident.kind == "close"
    exempt = [names.classes[name] for name in incident.exempt if name in names.classes]
    ban = {"disallow": "all"} if is_closed else {"allow": exempt or None}
    interval = element(
        "interval",
        element("closingReroute", id=names.roads[incident.target], **ban),
        begin=scenario.begin + incident.begin,
        end=scenario.begin + incident.end,
    )
    edges = [names.roads[road] for road in (names.roads if is_closed else incident.signs)]
    share = None if is_closed else incident.share
    return element("rerouter", interval, id=id, edges=edges, probability=share)


def incident_elements(scenario: Scenario, names: Names) -> Iterator[Element]:
    yield from _signs(scenario, names)
    for index, incident in enumerate(scenario.incidents):
        if incident.kind in ("close", "divert") and incident.begin < incident.end:
            yield _rerouter(scenario, names, incident, f"incident{index}")
