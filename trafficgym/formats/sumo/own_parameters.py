"""Parameters that give what SUMO has no word for. SUMO passes them over, so with them an exported
scenario loads as it was."""

from collections.abc import Iterable, Sequence
from typing import Any
from xml.etree.ElementTree import Element

from trafficgym.formats.sumo.values import flag, number

PREFIX = "trafficgym."
DRIVER_FIELDS = (  # in a vType
    *("spread", "engine", "dawdle", "politeness", "threshold", "bias"),
    *("critical_gap", "clearing_margin", "occupancy", "has_priority"),
)
SCENARIO_FIELDS = ("routes_by_speeds", "reroute_share")  # at the top of a route file
CLEARANCE = f"{PREFIX}clearance"  # in a static programme
REROUTING = {"has.rerouting.device": "true", "device.rerouting.period": "60"}  # of one vehicle
_FLAGS = ("has_priority", "routes_by_speeds")


def _fields(elements: Iterable[Element], names: Sequence[str], owner: Element) -> dict[str, Any]:
    given = {e.get("key", ""): e.get("value", "") for e in elements if e.tag == "param"}
    owner = Element(owner.tag, owner.attrib | given)
    return {
        name: flag(owner, PREFIX + name) if name in _FLAGS else number(owner, PREFIX + name)
        for name in names
        if PREFIX + name in given
    }


def take_driver_fields(kind: Element) -> dict[str, Any]:
    """What stands for them in SUMO is taken out, since it needs no note."""
    fields = _fields(kind, DRIVER_FIELDS, kind)
    if "critical_gap" in fields:
        kind.attrib.pop("jmTimegapMinor", None)
    return fields


def take_scenario_fields(elements: Sequence[Element]) -> dict[str, Any]:
    """Likewise."""
    fields = _fields(elements, SCENARIO_FIELDS, Element("routes"))
    for vehicle in elements if "reroute_share" in fields else ():
        vehicle[:] = [child for child in vehicle if child.get("key") not in REROUTING]
    return fields
