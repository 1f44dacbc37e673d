"""Turns SUMO's vehicle types into drivers."""

import re
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from trafficgym.formats.sumo.car_following import idm_parameters
from trafficgym.formats.sumo.values import finite, invalid, number, text
from trafficgym.scenario.drivers import Driver


class _Defaults(NamedTuple):
    length: float
    width: float
    min_gap: float
    accel: float
    decel: float
    max_speed: float
    speed_spread: float


_PASSENGER = _Defaults(5.0, 1.8, 2.5, 2.6, 4.5, 55.56, 0.1)
_BY_CLASS = {
    "bus": _Defaults(12.0, 2.5, 2.5, 1.2, 4.0, 27.78, 0.0),
    "coach": _Defaults(14.0, 2.6, 2.5, 2.0, 4.0, 27.78, 0.05),
    "delivery": _Defaults(6.5, 2.16, 2.5, 2.6, 4.5, 55.56, 0.05),
    "emergency": _Defaults(6.5, 2.16, 2.5, 2.6, 4.5, 55.56, 0.0),
    "truck": _Defaults(7.1, 2.4, 2.5, 1.3, 4.0, 36.11, 0.05),
    "trailer": _Defaults(16.5, 2.55, 2.5, 1.1, 4.0, 36.11, 0.05),
    "tram": _Defaults(22.0, 2.4, 2.5, 1.0, 3.0, 22.22, 0.0),
    "motorcycle": _Defaults(2.2, 0.9, 2.5, 6.0, 10.0, 55.56, 0.1),
    "moped": _Defaults(2.1, 0.78, 2.5, 1.1, 7.0, 16.67, 0.1),
    "bicycle": _Defaults(1.6, 0.65, 0.5, 1.2, 3.0, 5.56, 0.1),
}
BUILT_IN = {
    "DEFAULT_VEHTYPE": "passenger",
    "DEFAULT_BIKETYPE": "bicycle",
    "DEFAULT_TAXITYPE": "taxi",
}


def _speed_factor(element: Element, spread: float) -> tuple[float, float]:
    value = element.get("speedFactor", "1").strip()
    found = re.fullmatch(r"normc?\(([^,]+),([^,]+)(?:,.*)?\)", value)
    mean, deviation = (finite(found[1]), finite(found[2])) if found else (finite(value), spread)
    if mean is None or deviation is None:
        raise invalid(element, "speedFactor", "a number, norm(mean,dev) or normc(mean,dev,min,max)")
    return mean, number(element, "speedDev", deviation)


def read_type(element: Element) -> Driver:
    for nested in element:  # <carFollowing-Krauss accel=.../> is an older way to give parameters
        if nested.tag.startswith("carFollowing"):
            element.attrib.update(nested.attrib)
    vehicle_class = element.get("vClass", "passenger")
    usual = _BY_CLASS.get(vehicle_class, _PASSENGER)
    factor, spread = _speed_factor(element, usual.speed_spread)
    following: dict[str, Any] = idm_parameters(
        accel=number(element, "accel", usual.accel),
        decel=number(element, "decel", usual.decel),
        tau=number(element, "tau", 1.0),
        sigma=number(element, "sigma", 0.5),
        min_gap=number(element, "minGap", usual.min_gap),
        is_idm=element.get("carFollowModel", "").endswith(("IDM", "IDMM")),
    )
    return Driver(
        text(element, "id"),
        vehicle_class,
        length=number(element, "length", usual.length),
        width=number(element, "width", usual.width),
        max_speed=min(number(element, "maxSpeed", usual.max_speed), 200.0),
        speed_factor=factor,
        speed_spread=spread,
        **following,
    )
