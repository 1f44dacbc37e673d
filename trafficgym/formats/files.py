"""Files in and out: JSON, XML and YAML within the stated limits, and writes that cannot tear.
Nothing in a file is fetched or run."""

import csv
import gzip
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import msgspec
import yaml

from trafficgym.formats.outputs import writing
from trafficgym.scenario import limits
from trafficgym.scenario.errors import ScenarioError, located

T = TypeVar("T")
_CHUNK = 1 << 22
_YAML_NODES = 2_000_000  # after aliases are expanded
_UNREADABLE = (
    OSError,
    EOFError,
    zlib.error,
    ValueError,
    LookupError,
    csv.Error,
    expat.ExpatError,
    yaml.YAMLError,
)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report whatever a parser raises as a `ScenarioError` that names the file."""
    with located(path):
        try:
            yield
        except ScenarioError:
            raise
        except RecursionError:
            raise ScenarioError("it is nested too deeply") from None
        except UnicodeDecodeError as error:
            line = len(error.object[: error.start + 1].splitlines())
            raise ScenarioError(f"line {line} is not UTF-8; save the file as UTF-8") from None
        except _UNREADABLE as error:
            raise ScenarioError(getattr(error, "strerror", None) or str(error)) from None


def read_bytes(path: Path, limit: int = limits.FILE_BYTES) -> bytes:
    if not path.is_file():
        raise ScenarioError("no such file")
    size = path.stat().st_size
    if path.suffix.lower() == ".gz":
        with gzip.open(path) as stream:  # measured first, so that a bomb is never held in memory
            size = 0
            while size <= limit and (chunk := stream.read(_CHUNK)):
                size += len(chunk)
    if size > limit:
        raise ScenarioError(f"it holds more than the limit of {limit >> 20} MiB")
    data = path.read_bytes()
    return gzip.decompress(data) if path.suffix.lower() == ".gz" else data


def read_text(path: Path, limit: int = limits.FILE_BYTES) -> str:
    data = read_bytes(path, limit)
    return data.decode(json.detect_encoding(data))


def write_whole(path: Path, content: bytes) -> None:
    with writing(path) as draft:
        draft.write_bytes(content)


def read_json(path: Path, shape: type[T]) -> T:
    with reading(path):
        return msgspec.json.decode(read_text(path), type=shape, strict=False)


def read_xml(path: Path, *roots: str, keeps_text: bool = False) -> Element:
    builder, parser, depth = TreeBuilder(), expat.ParserCreate(), 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > limits.NESTING:
            raise ScenarioError(f"elements are nested more than {limits.NESTING} deep")
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def refuse(name: str, *_: object) -> None:
        raise ScenarioError(f"it declares the XML entity {name!r}; entities are not read")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.EntityDeclHandler = refuse
    parser.CharacterDataHandler = builder.data if keeps_text else None
    declared = [""]
    parser.XmlDeclHandler = lambda _, encoding, __: declared.append(encoding or "")
    with reading(path):
        try:
            parser.Parse(read_bytes(path).lstrip(), True)
        except expat.ExpatError:
            if declared[-1].upper() in ("", "UTF-8"):
                read_text(path)  # expat calls a byte of another encoding an invalid token
            raise
        root = builder.close()
        if roots and root.tag not in roots:
            raise ScenarioError(f"the root element is <{root.tag}>, expected <{roots[0]}>")
    return root


class _YamlLoader(yaml.SafeLoader):
    """Keeps `no`, `010` and `1:30` as written: in a scenario they are ids, not other types."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise ScenarioError(
                        f"line {key.start_mark.line + 1}: {key.value!r} is repeated"
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_YamlLoader.yaml_implicit_resolvers = {}
_YamlLoader.add_implicit_resolver(
    "tag:yaml.org,2002:null", re.compile("^(~|null|)$"), ["~", "n", ""]
)
_YamlLoader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile("^<<$"), ["<"])


def _check_yaml_size(text: str) -> None:
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    total = 0
    for event in yaml.parse(text, _YamlLoader):
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise ScenarioError(f"the alias {event.anchor!r} contains itself")
            total += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        else:
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, total))
            total += 1
        if len(opened) > limits.NESTING:
            raise ScenarioError(f"it is nested more than {limits.NESTING} deep")
        if total > _YAML_NODES:
            raise ScenarioError(f"it expands to more than {_YAML_NODES:,} values")


def read_yaml(path: Path, shape: type[T]) -> T:
    """Scalars are read as text, and take the types that `shape` declares."""
    with reading(path):
        text = read_text(path, limits.YAML_BYTES)
        _check_yaml_size(text)
        return msgspec.convert(yaml.load(text, _YamlLoader) or {}, shape, strict=False)
