"""Prepares an OpenDRIVE map for netconvert, which reads neither a road's `rule` nor a lane's
`direction`."""

from xml.etree.ElementTree import Element

from trafficgym.scenario.errors import ScenarioError

OPTIONS = "--opendrive-files map.xml"
_OTHER_SIDE = {"left": "right", "right": "left"}
_LANE_IDS = {
    "lane": ("id",),
    "laneLink": ("from", "to"),
    "validity": ("fromLane", "toLane"),
}


def keeps_left(root: Element) -> bool:
    roads = {road.get("rule") == "LHT": road.get("id") for road in root.findall("road")}
    if len(roads) > 1:
        raise ScenarioError(
            f"road {roads[True]!r} has the rule LHT and road {roads[False]!r} has not; "
            "give all roads one rule, or choose it with --left-hand or --right-hand"
        )
    return True in roads


def prepare(root: Element, left_hand: bool) -> None:
    for road in root.findall("road"):
        if road.find("lanes//lane[@type='driving'][@direction='reversed']") is not None:
            raise ScenarioError(f"road {road.get('id')!r} has a reversed lane, which is not read")
    if left_hand:
        _swap_sides(root)


def _swap_sides(root: Element) -> None:
    """In left-hand traffic, the left lanes run along the reference line. netconvert always takes
    the right lanes for those, and with --lefthand lays them out on the left."""
    for section in root.iter("laneSection"):
        for group in section:
            group.tag = _OTHER_SIDE.get(group.tag, group.tag)
        section[:] = reversed(section)
        for group in section:
            group[:] = reversed(group)
    for link in root.iterfind(".//lane/link/*"):
        _negate(link, "id")
    for element in root.iter():
        for name in _LANE_IDS.get(element.tag, ()):
            _negate(element, name)
    for span in root.iter("validity"):
        ends = span.get("toLane", "0"), span.get("fromLane", "0")
        span.attrib.update(fromLane=ends[0], toLane=ends[1])


def _negate(element: Element, name: str) -> None:
    try:
        element.set(name, str(-int(element.get(name, ""))))
    except ValueError:
        raise ScenarioError(
            f"<{element.tag}>: {name} is {element.get(name)!r}, expected a lane's number"
        ) from None
