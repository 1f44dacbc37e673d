"""When and how the vehicles of a flow or a trip depart and arrive, as fields of `Flow`."""

import math
import re
from typing import Any
from xml.etree.ElementTree import Element

from trafficgym.formats.sumo.values import describe, finite, index, invalid, number, seconds
from trafficgym.scenario.errors import ScenarioError

DAY = 86_400.0  # how long a flow with no end lasts
AT_ONCE = 1e-4  # s between vehicles that depart together
RATES = ("period", "vehsPerHour", "personsPerHour", "perHour", "probability")
LANES = {"first": "first", "random": "any"} | dict.fromkeys(
    ("best", "best_prob", "free", "allowed"), "best"
)
FULL_SPEEDS = ("max", "desired", "speedLimit", "last", "avg", "random")
POSITIONS = dict.fromkeys(("base", "last", "stop", "splitFront"), "base") | dict.fromkeys(
    ("random", "free", "random_free"), "random"
)
ARRIVALS = {"max": "end", "center": "end", "random": "random"}


def timing(element: Element, start: float, stop: float | None) -> dict[str, Any]:
    """`start` and `stop` are the simulation's begin and end."""
    if element.tag not in ("flow", "personFlow"):
        depart = start if element.get("depart") in ("begin", "now") else seconds(element, "depart")
        return {"begin": depart, "count": 1, "separator": None}
    begin = seconds(element, "begin", start)
    count = index(element, "number") if "number" in element.attrib else None
    rates = [name for name in RATES if name in element.attrib]
    if len(rates) > 1 or (count is None and not rates):
        raise ScenarioError(f"{describe(element)}: expected number, or one of {', '.join(RATES)}")
    if rates and count is not None and "end" in element.attrib:
        raise ScenarioError(
            f"{describe(element)}: expected at most two of end, number and {rates[0]}"
        )
    if rates:
        usual_end = max(begin + DAY, stop or 0.0) if count is None else math.inf
    else:
        usual_end = begin + DAY if stop is None else max(stop, begin)
    end = seconds(element, "end", usual_end)
    if end < begin:
        raise invalid(element, "end", f"{begin:g} or later")
    if not rates:
        return {
            "begin": begin,
            "count": count,
            "period": max((end - begin) / (count or 1), AT_ONCE),
        }
    arrivals, rate = _rate(element, rates[0])
    found = {"begin": begin, "end": end, "arrivals": arrivals}
    return found | ({"count": count, "period": 1 / rate} if rate else {"count": 0})


def _rate(element: Element, name: str) -> tuple[str, float]:
    """The kind of arrivals, and vehicles a second."""
    if found := re.fullmatch(r"exp\((.*)\)", element.attrib[name].strip()):
        arrivals, rate = "poisson", finite(found[1])
    elif name == "period":
        period = seconds(element, name)
        arrivals, rate = "even", 1 / period if period else None
    elif name == "probability":
        chance = number(element, name)
        arrivals, rate = "bernoulli", chance if chance <= 1 else None
    else:
        arrivals, rate = "even", number(element, name) / 3600
    if rate is None or rate < 0:
        raise invalid(element, name, "0 to 1" if name == "probability" else "a positive number")
    return arrivals, rate


def manner(element: Element) -> dict[str, Any]:
    lane, speed = element.get("departLane", "best"), element.get("departSpeed", "max")
    position, arrival = element.get("departPos", "base"), element.get("arrivalPos", "max")
    return {
        "lane": LANES.get(lane) or index(element, "departLane"),
        "speed": None if speed in FULL_SPEEDS else number(element, "departSpeed"),
        "position": POSITIONS.get(position) or number(element, "departPos"),
        "arrival": ARRIVALS.get(arrival) or number(element, "arrivalPos"),
        "speed_factor": number(element, "speedFactor") if "speedFactor" in element.attrib else None,
    }
