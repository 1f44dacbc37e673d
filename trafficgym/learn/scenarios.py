"""What a run knows of the scenarios that it trains on, so that it resumes on the same ones."""

import os
import warnings
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from trafficgym.formats import Source, load
from trafficgym.formats.datasets import datasets
from trafficgym.learn.digests import code_digest
from trafficgym.scenario.builtin import is_built_in
from trafficgym.scenario.digest import digest
from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.scenario import Scenario

VERSION = 1


class Origin(Struct):
    name: str  # or an absolute path
    digest: str | None = None  # None in a run that is older than this record
    can_load: bool = True  # False for a `Scenario` object that its name does not give


class Origins(Struct):
    version: Annotated[int, Meta(le=VERSION)]
    code: str | None  # the digest of the trafficgym that read them
    scenarios: list[Origin]

    @classmethod
    def of(cls, sources: list[Source], scenarios: list[Scenario]) -> "Origins":
        return cls(VERSION, code_digest(), list(map(_origin, sources, scenarios)))

    @property
    def names(self) -> list[str]:
        return [origin.name for origin in self.scenarios]

    def is_just(self, scenario: Scenario) -> bool:
        return [origin.digest for origin in self.scenarios] == [digest(scenario)]

    def sources(self) -> list[Source]:
        if lost := [o.name for o in self.scenarios if not o.can_load or not _is_here(o.name)]:
            raise ScenarioError(
                f"it was trained on {', '.join(lost)}, a Scenario object or a file that has moved; "
                "give the same again, as scenario= or --scenario"
            )
        return list(self.names)

    def continued_by(self, given: "Origins") -> "Origins":
        """Raises unless they are the same scenarios. Their files may have moved."""
        if len(given.scenarios) != len(self.scenarios):
            raise ScenarioError("a resumed run cannot change its scenario")
        kept = []
        for old, new in zip(self.scenarios, given.scenarios, strict=True):
            is_same = old.digest == new.digest
            has_moved = not old.digest and not _is_here(old.name)  # and so cannot be compared
            if not is_same and not has_moved and (old.name != new.name or self.code == given.code):
                raise ScenarioError(
                    f"a resumed run cannot change its scenario: {new.name} is not what "
                    f"{old.name} was when the run began"
                )
            if not is_same and old.digest:
                warnings.warn(
                    f"{new.name} has changed since the run began, or this version of trafficgym "
                    "reads it differently",
                    stacklevel=1,
                )
            kept.append(old if is_same and not new.can_load else new)
        return Origins(VERSION, given.code, kept)


def _is_here(name: str) -> bool:
    return is_built_in(name) or name in datasets() or os.path.exists(name)


def full_name(source: str) -> str:
    is_path = not is_built_in(source) and Path(source).expanduser().exists()
    return str(Path(source).expanduser().resolve()) if is_path else source


def _origin(source: Source, scenario: Scenario) -> Origin:
    content, name = digest(scenario), scenario.name
    if isinstance(source, Scenario):
        return Origin(name, content, is_built_in(name) and digest(load(name)) == content)
    path = os.fspath(source) if isinstance(source, str) else os.path.abspath(source)
    return Origin(full_name(path), content)
