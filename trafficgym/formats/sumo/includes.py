"""Reads a route or additional file, with the files that it includes."""

from pathlib import Path, PureWindowsPath
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from trafficgym.formats.files import read_xml
from trafficgym.formats.sumo.coverage import ROOTS
from trafficgym.formats.sumo.notes import Treatment, element_entry
from trafficgym.formats.sumo.values import text
from trafficgym.scenario import limits
from trafficgym.scenario.errors import ScenarioError, located

OTHER_FILES = ("net", "configuration", "sumoConfiguration")  # roots of what cannot be demand


def beside(path: Path, name: str) -> Path:
    """The file that another one names. SUMO's tools write a space in a name as %20."""
    given, plain = (path.parent / PureWindowsPath(n).as_posix() for n in (name, unquote(name)))
    return given if given.exists() else plain


def read_elements(path: Path) -> list[Element]:
    return _Includer().read(path, ())


class _Includer:
    def __init__(self) -> None:
        self.seen: set[Path] = set()
        self.repeated = 0  # elements, of files that were read before

    def read(self, path: Path, within: tuple[Path, ...]) -> list[Element]:
        """SUMO takes any root, even one that is itself an element to read."""
        real = path.resolve()
        if real in within or len(within) > limits.INCLUDE_DEPTH:
            raise ScenarioError(f"{path}: it includes itself, or its includes are nested too deep")
        root, holder = read_xml(path), Element("additional")
        if root.tag in OTHER_FILES:
            raise ScenarioError(f"{path}: the root element is <{root.tag}>, expected <routes>")
        self.repeated += 100 + sum(1 for _ in root.iter()) if real in self.seen else 0
        if self.repeated > limits.INCLUDED_AGAIN:
            raise ScenarioError(f"{path}: it is included too often")
        self.seen.add(real)
        is_wrapper = root.tag in ROOTS or element_entry(root.tag)[0] == Treatment.UNKNOWN
        holder.extend(root if is_wrapper else [root])
        with located(path):
            for parent in [e for e in holder.iter() if len(e) or "file" in e.attrib]:
                if parent.tag in ("rerouter", "variableSpeedSign") and parent.get("file"):
                    parent.append(Element("include", href=parent.attrib.pop("file")))
                if parent.find("include") is not None:
                    parent[:] = self._expanded(parent, path, (*within, real))
        return list(holder)

    def _expanded(self, parent: Element, path: Path, within: tuple[Path, ...]) -> list[Element]:
        children: list[Element] = []
        for child in parent:
            if child.tag == "include":
                children += self.read(beside(path, text(child, "href")), within)
            else:
                children.append(child)
        return children
