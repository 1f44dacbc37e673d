"""Reads the attributes of SUMO's elements, with errors that name the element."""

import math
from xml.etree.ElementTree import Element

from trafficgym.scenario.errors import ScenarioError

BOOLEANS = dict.fromkeys(("true", "1", "yes", "on", "x", "t"), True) | dict.fromkeys(
    ("false", "0", "no", "off", "-", "f"), False
)


def describe(element: Element) -> str:
    known = [
        f' {key}="{element.get(key)}"' for key in ("id", "from", "to") if key in element.attrib
    ]
    return f"<{element.tag}{known[0] if 'id' in element.attrib else ''.join(known)}>"


def invalid(element: Element, name: str, expected: str) -> ScenarioError:
    found = repr(element.get(name)) if name in element.attrib else "missing"
    return ScenarioError(f"{describe(element)}: {name} is {found}, expected {expected}")


def text(element: Element, name: str) -> str:
    if not (value := element.get(name, "").strip()):
        raise invalid(element, name, "a value")
    return value


def finite(value: str) -> float | None:
    try:
        number = float(value)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def number(element: Element, name: str, default: float | None = None) -> float:
    value = finite(element.attrib[name]) if name in element.attrib else default
    if value is None:
        raise invalid(element, name, "a finite number")
    return value


def index(element: Element, name: str, default: int | None = None) -> int:
    value = float(number(element, name, default))
    if value < 0 or not value.is_integer():
        raise invalid(element, name, "a whole number, 0 or more")
    return int(value)


def seconds(element: Element, name: str, default: float | None = None) -> float:
    """Seconds, or [days:]hours:minutes:seconds."""
    if ":" not in element.get(name, ""):
        return number(element, name, default)
    parts = [finite(part) for part in element.attrib[name].split(":")][::-1]
    if len(parts) not in (3, 4) or None in parts:
        raise invalid(element, name, "seconds, or [days:]hours:minutes:seconds")
    return sum((part or 0) * unit for part, unit in zip(parts, (1, 60, 3600, 86_400), strict=False))


def flag(element: Element, name: str) -> bool:
    value = BOOLEANS.get(element.get(name, "false").strip().lower())
    if value is None:
        raise invalid(element, name, "true or false")
    return value
