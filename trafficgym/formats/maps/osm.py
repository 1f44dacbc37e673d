"""Prepares an OpenStreetMap file for netconvert, which reads only some of the ways to say who may
use a road or a turn."""

import warnings
from xml.etree.ElementTree import Element, SubElement

from trafficgym.formats.sumo.values import finite
from trafficgym.scenario.errors import ScenarioWarning

OPTIONS = (
    "--osm-files map.xml --geometry.remove --roundabouts.guess --ramps.guess --junctions.join "
    "--tls.guess-signals --tls.discard-simple --tls.join --osm.turn-lanes"
)
# The modes that netconvert knows, each with the words that cover it, the most specific first.
_MODES = {
    "motorcar": ("motorcar", "motor_vehicle", "vehicle"),
    "hgv": ("hgv", "motor_vehicle", "vehicle"),
    "psv": ("bus", "psv", "motor_vehicle", "vehicle"),
    "bicycle": ("bicycle", "vehicle"),
}
# South, west, north and east of areas that wholly keep left. Near a border, the user must say.
_KEEPS_LEFT = (
    (49.8, -11.0, 61.0, 1.4),  # Britain and Ireland
    (51.2, 1.4, 53.1, 1.9),  # East Anglia
    (30.0, 129.5, 41.6, 146.0),  # Japan
    (41.3, 139.0, 45.6, 146.0),
    (-48.0, 112.0, -9.0, 179.0),  # Australia and New Zealand
    (5.8, 68.0, 28.0, 92.0),  # India, Sri Lanka and Bangladesh
    (23.0, 66.5, 30.0, 81.0),  # northern India and southern Pakistan
    (-11.0, 95.0, 4.3, 141.0),  # Indonesia, Singapore and Malaysia
    (4.3, 98.9, 20.0, 102.0),  # Thailand, in part
    (-35.0, 14.0, -18.0, 41.0),  # southern Africa
)
_NORMANDY, _KOREA = (49.8, 0.4, 50.4, 1.4), (34.9, 129.5, 41.6, 131.0)  # exceptions within those


def _tags(element: Element) -> dict[str, str]:
    return {tag.get("k", ""): tag.get("v", "").strip() for tag in element.findall("tag")}


def _set_tags(element: Element, tags: dict[str, str]) -> None:
    element[:] = [child for child in element if child.tag != "tag"]
    for key, value in tags.items():
        SubElement(element, "tag", k=key, v=value)


def keeps_left(root: Element) -> bool:
    """By the map's own statement, or else by where it is. On a few ways, `driving_side` marks an
    exception to the country's rule."""
    streets = [tags for tags in map(_tags, root.findall("way")) if "highway" in tags]
    countries = [tags for tags in map(_tags, root.findall("relation")) if "driving_side" in tags]
    for stating in (streets, countries):
        for side in ("left", "right"):
            if 2 * sum(tags.get("driving_side") == side for tags in stating) > len(stating):
                return side == "left"
    node = root.find("node")
    if node is None:
        return False
    lat, lon = (finite(node.get(name, "")) or 0.0 for name in ("lat", "lon"))

    def is_within(*areas: tuple[float, float, float, float]) -> bool:
        return any(
            south <= lat <= north and west <= lon <= east for south, west, north, east in areas
        )

    return is_within(*_KEEPS_LEFT) and not is_within(_NORMANDY, _KOREA)


def prepare(root: Element, left_hand: bool) -> None:
    for way in root.findall("way"):
        tags = _tags(way)
        for_cars = next((tags[word] for word in _MODES["motorcar"] if word in tags), None)
        if for_cars and "highway" in tags and "no" in (for_cars, tags.get("access")):
            _set_tags(way, tags | {"access": for_cars})
    lost = []
    for relation in root.findall("relation"):
        tags = _tags(relation)
        if tags.get("type", "").partition(":")[0] == "restriction":
            plain = _plain_restriction(tags)
            _set_tags(relation, plain)
            is_over_a_way = relation.find("member[@role='via'][@type='way']") is not None
            if (plain and is_over_a_way) or any(key.endswith(":conditional") for key in tags):
                lost.append(relation.get("id"))
    if lost:
        warnings.warn(
            f"{len(lost)} turn restrictions are conditional or lead over a way, and are not "
            f"simulated; the first is relation {lost[0]}",
            ScenarioWarning,
            stacklevel=3,
        )


def _plain_restriction(tags: dict[str, str]) -> dict[str, str]:
    """The same rule as one `restriction` with its `except`; nothing if it bans no turn."""
    only_for = tags["type"].partition(":")[2]
    excepted = {word.strip() for word in tags.get("except", "").split(";")}
    rules = {}
    for mode, words in _MODES.items():
        general = tags.get("restriction", "") if only_for in ("", *words) else ""
        rule = next(filter(None, (tags.get(f"restriction:{word}") for word in words)), general)
        is_ban = rule.startswith(("no_", "only_")) and not rule.endswith("_on_red")
        if is_ban and excepted.isdisjoint(words):
            rules[mode] = rule
    if rules.keys() <= {"bicycle"}:
        return {}
    plain = {"type": "restriction", "restriction": next(iter(rules.values()))}
    exempt = ";".join(mode for mode in _MODES if mode not in rules)
    return plain | ({"except": exempt} if exempt else {})
