"""What SUMO's own XSD schemas allow, as plain sets."""

import functools
from pathlib import Path
from xml.etree import ElementTree

XS = "{http://www.w3.org/2001/XMLSchema}"


def _declarations(path):
    root = ElementTree.parse(path).getroot()
    for include in root.findall(f"{XS}include"):
        yield from _declarations(path.parent / include.get("schemaLocation"))
    yield from root


def elements(path):
    """For each pair of a parent's tag and an element's, the attributes that it may have."""
    declared = list(_declarations(path))
    named = {(d.tag, d.get("name")): d for d in declared}

    @functools.cache
    def content(node):
        """Attributes and child elements, through extensions and groups."""
        attributes, children = set(), []
        bases = [(f"{XS}complexType", node.get(key)) for key in ("type", "base")]
        for part in [
            *node,
            *(named[key] for key in [*bases, (node.tag, node.get("ref"))] if key in named),
        ]:
            if part.tag == f"{XS}attribute":
                attributes.add(part.get("name"))
            elif part.tag == f"{XS}element":
                children.append(part)
            else:
                attributes |= content(part)[0]
                children += content(part)[1]
        return attributes, children

    found, seen = {}, set()
    queue = [("", node) for node in declared if node.tag == f"{XS}element"]
    for parent, node in queue:
        if (parent, node) not in seen:
            seen.add((parent, node))
            attributes, children = content(node)
            found.setdefault((parent, node.get("name")), set()).update(attributes)
            queue += [(node.get("name"), child) for child in children]
    return found


def schema(name):
    import sumo

    return elements(Path(sumo.SUMO_HOME, "data", "xsd", f"{name}.xsd"))
