"""Turns SUMO's vehicle types into drivers."""

import math
import re
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from trafficgym.formats.sumo.car_following import idm_parameters
from trafficgym.formats.sumo.own_parameters import take_driver_fields
from trafficgym.formats.sumo.values import finite, invalid, number, text
from trafficgym.scenario import limits
from trafficgym.scenario.drivers import Driver


class _Defaults(NamedTuple):
    length: float = 5.0
    width: float = 1.8
    min_gap: float = 2.5
    accel: float = 2.6
    decel: float = 4.5
    max_speed: float = 55.56
    speed_spread: float = 0.1
    sigma: float = 0.5
    desired_max_speed: float = limits.SPEED


WIDEST_DRAW = 3.5  # standard deviations
_FAST_TRAIN = _Defaults(200.0, 2.95, 5.0, 0.5, 1.3, 91.67, 0.0, 0.0)
DEFAULTS = {
    **dict.fromkeys(
        ("passenger", "private", "vip", "hov", "evehicle", "custom1", "custom2"), _Defaults()
    ),
    **dict.fromkeys(("army", "authority", "cable_car", "ignoring"), _Defaults(speed_spread=0.0)),
    "taxi": _Defaults(speed_spread=0.05),
    "bus": _Defaults(12.0, 2.5, 2.5, 1.2, 4.0, 27.78, 0.0),
    "coach": _Defaults(14.0, 2.6, 2.5, 2.0, 4.0, 27.78, 0.05),
    "delivery": _Defaults(6.5, 2.16, speed_spread=0.05),
    "emergency": _Defaults(6.5, 2.16, speed_spread=0.0),
    "truck": _Defaults(7.1, 2.4, 2.5, 1.3, 4.0, 36.11, 0.05),
    "trailer": _Defaults(16.5, 2.55, 2.5, 1.1, 4.0, 36.11, 0.05),
    "motorcycle": _Defaults(2.2, 0.9, 2.5, 6.0, 10.0),
    "moped": _Defaults(2.1, 0.78, 2.5, 1.1, 7.0, 16.67),
    "bicycle": _Defaults(1.6, 0.65, 0.5, 1.2, 3.0, 13.89, desired_max_speed=5.56),
    "scooter": _Defaults(1.2, 0.5, 0.5, 1.2, 3.0, 6.94, desired_max_speed=5.56),
    "pedestrian": _Defaults(0.215, 0.478, 0.25, 1.5, 2.0, 10.44, desired_max_speed=1.39),
    "wheelchair": _Defaults(1.2, 0.72, 0.5, 1.5, 2.0, 8.33, desired_max_speed=1.39),
    "tram": _Defaults(22.0, 2.4, 2.5, 1.0, 3.0, 22.22, 0.0, 0.0),
    "rail": _Defaults(135.0, 2.84, 5.0, 0.25, 1.3, 44.44, 0.0, 0.0),
    "rail_urban": _Defaults(109.5, 3.0, 5.0, 1.0, 3.0, 27.78, 0.0, 0.0),
    "rail_electric": _FAST_TRAIN._replace(max_speed=61.11),
    "rail_fast": _FAST_TRAIN,
    "subway": _Defaults(109.5, 3.0, 5.0, max_speed=27.78, speed_spread=0.0),
    "ship": _Defaults(17.0, 4.0, 2.5, 0.1, 0.15, 4.12, 0.1, 0.0),
    "container": _Defaults(6.096, 2.438, speed_spread=0.0),
    "aircraft": _Defaults(72.7, 79.8, speed_spread=0.0),
    "drone": _Defaults(0.5, 0.5, speed_spread=0.0),
}
OLD_NAMES = {
    "public_emergency": "emergency",
    "public_authority": "authority",
    "public_army": "army",
    "public_transport": "bus",
    "transport": "truck",
    "lightrail": "tram",
    "cityrail": "rail_urban",
    "rail_slow": "rail",
}
BUILT_IN = {
    "DEFAULT_VEHTYPE": "passenger",
    "DEFAULT_BIKETYPE": "bicycle",
    "DEFAULT_TAXITYPE": "taxi",
    "DEFAULT_RAILTYPE": "rail",
    "DEFAULT_PEDTYPE": "pedestrian",
    "DEFAULT_CONTAINERTYPE": "container",
}
EAGERNESS = ("lcSpeedGain", "lcKeepRight")  # for the lane changes that a route does not need


def classes(element: Element, name: str) -> frozenset[str]:
    return frozenset(OLD_NAMES.get(word, word) for word in element.get(name, "").split())


def _speed_factor(element: Element, spread: float) -> dict[str, float]:
    """Bounds that no draw can reach are left out."""
    value = element.get("speedFactor", "1").strip()
    found = re.fullmatch(r"normc?\((.*)\)", value)
    listed = [finite(part) for part in (found[1].split(",") if found else [value])]
    given = [part for part in listed if part is not None]
    if len(given) != len(listed) or len(given) > 4:
        raise invalid(element, "speedFactor", "a number, norm(mean,dev) or normc(mean,dev,min,max)")
    usual = [given[0], spread, 0.2, 2.0 if given[0] < 2.0 and not found else math.inf]
    mean, deviation, low, high = given + usual[len(given) :]
    if low > high:
        raise invalid(element, "speedFactor", "a lower bound that is not above the upper one")
    deviation = number(element, "speedDev", deviation)
    fields = {"speed_factor": mean, "speed_spread": deviation}
    if low > mean - WIDEST_DRAW * deviation or high < mean + WIDEST_DRAW * deviation:
        fields |= {"min_speed_factor": max(low, 0.0), "max_speed_factor": min(high, 100.0)}
    return fields


def _top_speeds(element: Element, vehicle_class: str) -> dict[str, float]:
    """Where a cyclist's or a walker's type has only a maxSpeed, SUMO takes that as desired, too."""
    usual = DEFAULTS[vehicle_class]
    top, desired = number(element, "maxSpeed", usual.max_speed), usual.desired_max_speed
    if "maxSpeed" in element.attrib and vehicle_class in ("bicycle", "pedestrian"):
        desired = max(top, desired)
    desired = number(element, "desiredMaxSpeed", desired)
    fields = {"max_speed": min(top, limits.SPEED)}
    return fields | ({"desired_max_speed": desired} if desired < limits.SPEED else {})


def read_type(element: Element, speed_spread: float = -1.0) -> Driver:
    """A `speed_spread` of 0 or more takes the place of the class's own."""
    for nested in element:  # <carFollowing-Krauss accel=.../> is an older way to give parameters
        if nested.tag.startswith("carFollowing-"):
            element.attrib.update(nested.attrib, carFollowModel=nested.tag.partition("-")[2])
    (vehicle_class, *others) = classes(element, "vClass") or {"passenger"}
    if others or vehicle_class not in DEFAULTS:
        raise invalid(element, "vClass", "one of SUMO's vehicle classes")
    usual = DEFAULTS[vehicle_class]
    speeds: dict[str, Any] = _top_speeds(element, vehicle_class)
    speeds |= _speed_factor(element, usual.speed_spread if speed_spread < 0 else speed_spread)
    following: dict[str, Any] = idm_parameters(
        accel=number(element, "accel", usual.accel),
        decel=number(element, "decel", usual.decel),
        tau=number(element, "tau", 1.0),
        sigma=number(element, "sigma", usual.sigma),
        min_gap=number(element, "minGap", usual.min_gap),
        is_idm=element.get("carFollowModel", "").endswith(("IDM", "IDMM")),
    )
    return Driver(
        text(element, "id"),
        vehicle_class,
        length=number(element, "length", usual.length),
        width=number(element, "width", usual.width),
        **speeds,
        **following | take_driver_fields(element),
    )
