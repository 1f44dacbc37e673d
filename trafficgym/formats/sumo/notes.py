"""Looks up all that the files hold in the table of `coverage`, and says what is not simulated."""

import functools
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping
from enum import Enum, auto
from fnmatch import fnmatchcase
from xml.etree.ElementTree import Element

from trafficgym.formats.sumo import coverage
from trafficgym.formats.sumo.coverage import Attributes
from trafficgym.formats.sumo.values import BOOLEANS, finite

LISTED = 12  # names in one note
_NOTED = {tag: label for tags, label in coverage.NOTED.items() for tag in tags.split()}


class Treatment(Enum):
    SIMULATED = auto()
    NO_EFFECT = auto()
    NOTED = auto()
    UNKNOWN = auto()


_NEVER_NOTED: list[object] = [(Treatment.SIMULATED, []), (Treatment.NO_EFFECT, [])]


@functools.lru_cache(maxsize=1024)
def element_entry(tag: str) -> tuple[Treatment, Attributes]:
    if tag in _NOTED:
        return Treatment.NOTED, Attributes()
    if tag in coverage.NO_EFFECT.split():
        return Treatment.NO_EFFECT, Attributes()
    for pattern, attributes in coverage.SIMULATED.items():
        if fnmatchcase(tag, pattern):
            return Treatment.SIMULATED, attributes
    return Treatment.UNKNOWN, Attributes()


@functools.lru_cache(maxsize=4096)
def attribute_entry(attributes: Attributes, name: str) -> tuple[Treatment, list[str]]:
    """With the values that are an exception to that treatment. A full name goes before a
    pattern."""
    if name in attributes.simulated.split():
        listed = dict(word.split("=") for word in attributes.noted_values.split())
        return Treatment.SIMULATED, listed[name].split("|") if name in listed else []
    entries = [
        (treatment, *word.partition("=")[::2])
        for treatment, words in (
            (Treatment.NO_EFFECT, attributes.no_effect),
            (Treatment.NOTED, attributes.noted),
        )
        for word in words.split()
    ]
    for treatment, pattern, values in sorted(entries, key=lambda entry: entry[1] != name):
        if fnmatchcase(name, pattern):
            return treatment, values.split("|") if values else []
    return Treatment.UNKNOWN, []


def _is_among(value: str, listed: list[str]) -> bool:
    value = value.strip()
    for other in listed:
        if other in ("true", "false"):
            if BOOLEANS.get(value.lower()) == BOOLEANS[other]:
                return True
        elif value == other or (finite(value) is not None and finite(value) == finite(other)):
            return True
    return False


def _treatment(attributes: Attributes, name: str, value: str) -> Treatment:
    treatment, exceptions = attribute_entry(attributes, name)
    if treatment == Treatment.NOTED and (not value.strip() or _is_among(value, exceptions)):
        return Treatment.NO_EFFECT
    return Treatment.NOTED if exceptions and _is_among(value, exceptions) else treatment


class Notes:
    def __init__(self) -> None:
        self.counted: Counter[str] = Counter()
        self._named: dict[str, dict[str, None]] = defaultdict(dict)
        self._plain: dict[str, set[str]] = defaultdict(set)  # by tag: no value of these is noted

    def add_options(self, options: Mapping[str, str]) -> None:
        for name, value in options.items():
            treatment = _treatment(coverage.OPTIONS, name, value)
            if treatment == Treatment.NOTED:
                self._named["not simulated: the options"][name] = None
            elif treatment == Treatment.UNKNOWN:
                self._named["not known, and passed over:"][f"the option {name}"] = None

    def add_elements(self, elements: Iterable[Element], unused: Container[Element] = ()) -> None:
        for element in elements:
            treatment, attributes = element_entry(element.tag)
            if treatment == Treatment.NOTED:
                self.counted[_NOTED[element.tag]] += 1
            elif treatment == Treatment.UNKNOWN:
                self._named["not known, and passed over:"][f"<{element.tag}>"] = None
            elif treatment == Treatment.SIMULATED and element not in unused:
                self._add_attributes(element, attributes)
                self.add_elements(element, unused)

    def _add_attributes(self, element: Element, attributes: Attributes) -> None:
        tag = element.tag
        if tag == "param":
            key = element.get("key", "")
            if _treatment(coverage.PARAMETERS, key, element.get("value", "")) == Treatment.NOTED:
                self._named["not simulated: the parameters"][key] = None
        if self._plain[tag].issuperset(element.attrib):
            return
        for name, value in element.attrib.items():
            if attribute_entry(attributes, name) in _NEVER_NOTED:
                self._plain[tag].add(name)
            treatment = _treatment(attributes, name, value)
            if treatment == Treatment.NOTED and (tag, name) in coverage.LABELS:
                self.counted[coverage.LABELS[tag, name]] += 1
            elif treatment == Treatment.NOTED:
                self._named[f"not simulated: of <{tag}>,"][name] = None
            elif treatment == Treatment.UNKNOWN and not name.startswith(("xmlns", "xsi:")):
                self._named["not known, and passed over:"][f"{name} of <{tag}>"] = None

    def sentences(self) -> list[str]:
        found = [f"not simulated: {what} ({count})" for what, count in self.counted.items()]
        for start, names in self._named.items():
            shown = list(names) if "not simulated" in start else list(names)[:LISTED]
            more = f" and {len(names) - len(shown)} more" if len(shown) < len(names) else ""
            found.append(f"{start} {', '.join(shown)}{more}")
        return found
