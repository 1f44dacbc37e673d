"""Makes SUMO's elements from Python values, and writes them."""

from collections.abc import Iterable, Iterator, Mapping
from xml.etree.ElementTree import Element, indent, tostring

import numpy as np

DECIMALS = 4


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, np.ndarray):
        return " ".join(f"{x:.2f},{y:.2f}" for x, y in value.tolist())
    if isinstance(value, list | tuple):
        return " ".join(map(_text, value))
    return f"{value:.{DECIMALS}f}".rstrip("0").rstrip(".")


def element(tag: str, *children: Element, **values: object) -> Element:
    """None leaves an attribute out, an array is a shape, and `from_` is `from`."""
    given = {key.rstrip("_"): _text(value) for key, value in values.items() if value is not None}
    made = Element(tag, given)
    made.extend(children)
    return made


def parameters(values: Mapping[str, object]) -> list[Element]:
    return [element("param", key=k, value=v) for k, v in values.items() if v is not None]


def lines(root: Element, children: Iterable[Element]) -> Iterator[str]:
    """A whole file, one child at a time, so that a large demand is never all in memory."""
    start, end = tostring(root, "unicode", short_empty_elements=False).split("></")
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n{start}>\n'
    for child in children:
        indent(child, level=1)
        yield f"  {tostring(child, 'unicode')}\n"
    yield f"</{end}\n"
