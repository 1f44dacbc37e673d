"""Works out what a source is, and hands it to its reader."""

import functools
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from trafficgym.formats import native
from trafficgym.formats.cityflow import config as cityflow
from trafficgym.formats.datasets import datasets, fetch
from trafficgym.formats.loaded import Loaded, check_departures
from trafficgym.formats.sumo import config as sumo
from trafficgym.scenario import limits
from trafficgym.scenario.builtin import NAMES, builtin
from trafficgym.scenario.errors import ScenarioError, ScenarioWarning, is_real
from trafficgym.scenario.scenario import Scenario

File = str | os.PathLike[str]
Source = File | Scenario
_builtin = functools.lru_cache(maxsize=8)(builtin)
# In a folder, the first of these that matches is the scenario.
_CONFIGS = ("scenario.yaml", "*.sumocfg", "*.sumo.cfg", "config*.json", "*.y*ml")
_PAIRS = (("*.net.xml*", "*.rou.xml*"), ("roadnet*.json", "flow*.json"))


class _Window(NamedTuple):
    begin: float | None = None
    end: float | None = None

    def of(self, scenario: Scenario) -> Scenario:
        if self == _Window():
            return scenario
        scenario = scenario.between(*self)
        check_departures(scenario)
        return scenario


def load(
    source: Source = "intersection",
    demand: File | Sequence[File] | None = None,
    *,
    skip_bad_trips: bool = False,
    begin: float | None = None,
    end: float | None = None,
) -> Scenario:
    """Load a built-in name, a CityFlow config, a .sumocfg, a YAML file or a folder with one of
    them; or a network file with `demand=`, which also replaces a .sumocfg's route files. `begin`
    and `end` choose another window, in seconds on the scenario's clock.

    A trip that cannot be driven is an error, unless `skip_bad_trips`. Whatever is left out is
    reported in one `ScenarioWarning`, and kept in `scenario.notes`.
    """
    if not isinstance(source, str | os.PathLike | Scenario):
        raise ScenarioError(f"expected a scenario, its name or a path, not {source!r}")
    for name, time in (("begin", begin), ("end", end)):
        if time is not None and not (is_real(time) and abs(time) <= limits.CLOCK):
            raise ScenarioError(f"{name} is {time!r}, expected a time in seconds")
    window = _Window(*(None if time is None else float(time) for time in (begin, end)))
    if isinstance(source, Scenario):
        if demand is not None:
            raise ScenarioError(f"demand= goes with a network file, not with {source.name!r}")
        return window.of(source)
    listed = [demand] if isinstance(demand, str | os.PathLike) else demand
    files = None if listed is None else [Path(file).expanduser() for file in listed]
    scenario = _load(source, files, skip_bad_trips, (), window)
    if scenario.notes:
        warnings.warn(f"{source}: {'; '.join(scenario.notes)}", ScenarioWarning, stacklevel=2)
    return scenario


def _load(
    source: File, demand: list[Path] | None, skip: bool, within: tuple[Path, ...], window: _Window
) -> Scenario:
    """`within` holds the YAML files whose `base` led here."""
    if isinstance(source, str) and (known := _builtin(source)):
        return window.of(load(known, demand or None))
    path = Path(source).expanduser()
    if not os.path.exists(path):
        if source not in datasets():
            raise ScenarioError(
                f"{source}: no such file or folder. The built-in scenarios are {', '.join(NAMES)}; "
                "docs/scenarios.md lists the public ones"
            )
        path = fetch(str(source), may_download=not within)  # no file can start a download
    if path.is_dir():
        path, demand = find_in(path, demand)
    if path.suffix.lower() not in (".yaml", ".yml") or demand:
        loaded = _read(path, demand)
        loaded.begin = loaded.begin if window.begin is None else window.begin
        loaded.end = loaded.end if window.end is None else window.end
        return loaded.scenario(_name(path), skip)
    if path.resolve() in within or len(within) > 8:
        raise ScenarioError(f"{path}: it is its own base, or has too many")

    def load_base(base: File, files: list[Path]) -> Scenario:
        is_network = Path(base).suffix.lower() in (".xml", ".gz") or "roadnet" in Path(base).name
        demand = files if files or is_network else None
        return _load(base, demand, skip, (*within, path.resolve()), _Window())

    return window.of(native.read_scenario(path, _name(path), load_base))


def _name(path: Path) -> str:
    stem = path.name.partition(".")[0]
    return path.resolve().parent.name if stem in ("config", "roadnet", "scenario") else stem


def _only(folder: Path, pattern: str) -> Path | None:
    found = sorted(p for p in folder.iterdir() if Path(p.name.lower()).match(pattern))
    found = [path for path in found if not path.name.startswith(".")]
    if len(found) > 1:
        raise ScenarioError(
            f"{folder}: holds {', '.join(p.name for p in found)}; name the one to load"
        )
    return found[0] if found else None


def find_in(folder: Path, demand: list[Path] | None) -> tuple[Path, list[Path] | None]:
    for pattern in () if demand else _CONFIGS:
        if config := _only(folder, pattern):
            return config, None
    for network_pattern, demand_pattern in _PAIRS:
        if network := _only(folder, network_pattern):
            return network, demand or list(filter(None, [_only(folder, demand_pattern)])) or None
    raise ScenarioError(f"{folder}: holds no scenario.yaml, .sumocfg, config.json or network file")


def _is_config(path: Path) -> bool:
    return path.name.lower().endswith((".sumocfg.xml", ".cfg.xml", "config.xml"))


def _read(path: Path, demand: list[Path] | None) -> Loaded:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".sumocfg", ".cfg") or _is_config(path):
        return sumo.read_config(path, demand or ())
    if suffix == ".json" and demand is None:
        return cityflow.read_config(path)
    if suffix == ".json" and demand is not None and len(demand) <= 1:
        return cityflow.read_files(path, demand[0] if demand else None)
    if suffix == ".xml" and demand is not None:
        return sumo.read_files(path, demand)
    raise ScenarioError(
        f"{path}: expected a CityFlow config.json, a .sumocfg or "
        "a YAML scenario; or, with demand=, "
        "a roadnet.json and one flow file, or a .net.xml and route files"
    )
