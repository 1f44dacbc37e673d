"""Writes signals that have been timed anew: as a YAML scenario on a base, or for SUMO."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from trafficgym.formats.datasets import datasets
from trafficgym.formats.native import VERSION
from trafficgym.formats.source import File, find_in
from trafficgym.formats.sumo.export.elements import element, lines
from trafficgym.formats.sumo.export.names import Names, sumo_id
from trafficgym.formats.sumo.export.programmes import PlanWriter, own_programme
from trafficgym.scenario.builtin import is_built_in
from trafficgym.scenario.digest import digest
from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.retiming import cycle_of, offset_of, ring_plan_of, splits_of, with_splits
from trafficgym.scenario.scenario import Scenario
from trafficgym.scenario.signals import Signal


def _plain(seconds: float) -> float:
    return int(seconds) if seconds == int(seconds) else float(seconds)


def _sheet(old: Signal, new: Signal) -> dict[str, Any]:
    """Splits, if those say it all."""
    splits = {name: _plain(split) for name, split in splits_of(new).items()}
    sheet = {"id": new.id, "cycle": _plain(cycle_of(new)), "offset": _plain(offset_of(new))}
    if ring_plan_of(new):
        return sheet | {"splits": dict(sorted(splits.items()))}
    with contextlib.suppress(ScenarioError):
        if with_splits(old, splits, offset_of(new)) == new:
            return sheet | {"splits": list(splits.values())}
    return sheet | {
        "steps": [{"duration": _plain(p.duration), "state": p.state} for p in new.phases]
    }


def _seen_from(folder: Path, file: File) -> str:
    """Never a bare name, which could be that of a built-in scenario."""
    path = Path(file).expanduser()
    relative = Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve()))
    return ("" if relative.parts[0] == os.pardir else "./") + relative.as_posix()


def timing_sheets(
    scenario: Scenario, signals: Sequence[Signal], base: File, demand: Sequence[File], folder: Path
) -> str:
    """A scenario for a file in `folder`. `scenario` was loaded from `base` and `demand`."""
    is_public = base in datasets() and not os.path.exists(base)
    if not (isinstance(base, str) and (is_built_in(base) or is_public)):
        if Path(base).expanduser().is_dir():  # in which the new file might be found instead
            base, found = find_in(Path(base).expanduser(), [*map(Path, demand)] or None)
            demand = found or ()
        base = _seen_from(folder, base)
    old = {signal.id: signal for signal in scenario.network.signals}
    content: dict[str, Any] = {"version": VERSION, "base": base}
    content |= {"base_demand": [_seen_from(folder, file) for file in demand]} if demand else {}
    content["signals"] = [_sheet(old[signal.id], signal) for signal in signals]
    return yaml.safe_dump(content, sort_keys=False, default_flow_style=None, allow_unicode=True)


def sumo_programmes(scenario: Scenario, signals: Sequence[Signal]) -> str:
    """An additional file for the scenario's own net, or else for the one that it is exported as."""
    names, name = Names(scenario), f"optimised-{digest(signals)[:6]}"
    if is_own_net := "sumo" in scenario.files:
        names.lanes = {id: id for id in names.lanes}
    driven = {(c.signal, c.link) for c in scenario.network.connectors}
    end = scenario.begin + scenario.duration
    elements = PlanWriter(scenario, names, end, signals, f"{name}-").elements
    for signal in (signal for signal in signals if not signal.schedule):
        walks = {link for link in range(signal.links) if (signal.id, link) not in driven}
        elements.append(own_programme(signal, walks))
    ids = {sumo_id(signal.id): signal.id for signal in signals if is_own_net}
    for logic in (each for each in elements if each.tag == "tlLogic"):
        logic.attrib |= {"id": ids.get(logic.attrib["id"], logic.attrib["id"]), "programID": name}
    return "".join(lines(element("additional"), elements))
