"""The files of an exported scenario, and what they cannot express."""

import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

from trafficgym.formats.outputs import check_writable, writing
from trafficgym.formats.source import File, Source, load
from trafficgym.formats.sumo.export.demand import DemandWriter
from trafficgym.formats.sumo.export.drivers import is_idm
from trafficgym.formats.sumo.export.elements import element, lines
from trafficgym.formats.sumo.export.incidents import incident_elements, shuts_out
from trafficgym.formats.sumo.export.names import Names, sumo_id
from trafficgym.formats.sumo.export.net import NetWriter
from trafficgym.formats.sumo.export.programmes import PlanWriter
from trafficgym.scenario.errors import ScenarioError, ScenarioWarning, is_whole, located
from trafficgym.scenario.scenario import Scenario

CONFIG, NET = "scenario.sumocfg", "network.net.xml"
DEMAND, ADDITIONAL = "demand.rou.xml", "additional.add.xml"
LISTED = 5  # ids in one note
# Nobody is taken off the road. Vehicles that lock each other inside a junction pass after a while.
OPTIONS = {"time-to-teleport": -1, "collision.action": "warn", "ignore-junction-blocker": 30}
# A route over a closed road is then no error: its vehicle goes round, or else waits.
CLOSURES = {"device.rerouting.mode": 8}
# SUMO's own drivers keep its defaults. Ours need our step, and stop at yellow as they do here.
IDM_OPTIONS = {"step-length": 0.5, "step-method.ballistic": True, "tls.yellow.min-decel": 4.5}


def _some(ids: Iterable[str]) -> str:
    listed = list(dict.fromkeys(ids))
    more = f" and {len(listed) - LISTED} more" if len(listed) > LISTED else ""
    return ", ".join(map(repr, listed[:LISTED])) + more


class SumoFiles:
    """With the departures of one seed, for so many seconds from the window's start."""

    def __init__(
        self, scenario: Scenario, seed: int, seconds: float, from_rest: bool = False
    ) -> None:
        self.scenario, self.seed, self.end = scenario, seed, scenario.begin + seconds
        with located(scenario.name):
            if scenario.begin < 0:
                raise ScenarioError(f"it begins at {scenario.begin:g} s, and SUMO at 0 or later")
            self.names = names = scenario.derived(Names, lambda: Names(scenario))
            self._net = scenario.derived(NetWriter, lambda: NetWriter(scenario, names).text())
        self._plans = PlanWriter(scenario, names, self.end)
        self._demand = DemandWriter(scenario, names, seed, seconds, from_rest)

    @property
    def obstacles(self) -> set[str]:
        """The ids of the vehicles that stand for blocks."""
        return set(self._demand.obstacles)

    def losses(self) -> Iterator[str]:
        """What the scenario has, and SUMO will run in another way or not at all."""
        scenario, pedestrians = self.scenario, self.scenario.pedestrians
        for note, signals in self._plans.notes.items():
            yield f"under the plans of signal {_some(signals)}, {note}"
        has_plans = any(signal.schedule for signal in scenario.network.signals)
        if has_plans and any(driver.has_priority for driver in scenario.demand.drivers):
            yield "SUMO's programmes give no class of vehicle priority"
        if stopped := [i.target for i in scenario.incidents if i.kind == "stop"]:
            yield f"the incident that stops vehicle {_some(stopped)} is left out"
        if bound := [i.target for i in scenario.incidents if i.kind == "divert" and i.exempt]:
            yield f"road {_some(bound)} is closed to all who are not exempt from its diversion"
        if any(not pedestrians.walks[walk] for flow in pedestrians.flows for walk in flow.routes):
            yield "people who cross no street are left out"

    def changes(self) -> Iterator[str]:
        """What someone who reads the files, or SUMO's outputs, will find in another form."""
        network, names = self.scenario.network, self.names
        ids = (
            part.id
            for parts in (network.roads, network.junctions, network.signals)
            for part in parts
        )
        if escaped := [id for id in ids if sumo_id(id) != id]:
            yield f"SUMO refuses the id {_some(escaped)}, so it is escaped as in a URL"
        yield from (f"class {a!r} is called {b!r}" for a, b in names.classes.items() if a != b)
        if self.obstacles:
            yield f"a block is the standing vehicle {_some(sorted(self.obstacles))}"

    def write(self, folder: Path) -> Path:
        """All or none of them. Returns the config."""
        additional = [*self._plans.elements, *incident_elements(self.scenario, self.names)]
        options = {
            "net-file": NET,
            "route-files": DEMAND,
            "additional-files": ADDITIONAL,
            "begin": self.scenario.begin,
            "end": self.end,
            "seed": self.seed % 2**31,
            **OPTIONS,
            **(CLOSURES if any(map(shuts_out, self.scenario.incidents)) else {}),
            **(IDM_OPTIONS if any(map(is_idm, self.scenario.demand.drivers)) else {}),
        }
        settings = (element(name, value=value) for name, value in options.items())
        contents = {
            CONFIG: lines(element("configuration"), settings),
            NET: [self._net],
            DEMAND: lines(element("routes"), self._demand.elements()),
            ADDITIONAL: lines(element("additional"), additional),
        }
        with ExitStack() as drafts:
            for name, content in contents.items():
                draft = drafts.enter_context(writing(folder / name))
                with draft.open("w", encoding="utf-8") as file:
                    file.writelines(content)
        return folder / CONFIG


def export_sumo(scenario: Source, out: File, *, seed: int = 0) -> Path:
    """Write a scenario into a folder as SUMO files, with the departures that `seed` gives here.
    No file is replaced. Returns the config, which `sumo -c` runs and `load` reads.

    Whatever SUMO cannot express is reported in one `ScenarioWarning`.
    """
    if not is_whole(seed) or seed < 0:
        raise ValueError(f"seed is {seed!r}, expected a whole number, 0 or more")
    folder = Path(out).expanduser()
    paths = [folder / name for name in (CONFIG, NET, DEMAND, ADDITIONAL)]
    if taken := [path.name for path in paths if os.path.lexists(path)]:
        raise ScenarioError(f"{folder}: already holds {', '.join(taken)}; choose another folder")
    check_writable(paths)
    scenario = load(scenario)
    files = SumoFiles(scenario, seed, scenario.duration)
    config = files.write(folder)
    notes = [*files.losses(), *files.changes()]
    notes += ["what was noted at load is not written"] if scenario.notes else []
    if notes:
        warnings.warn(f"{config}: {'; '.join(notes)}", ScenarioWarning, stacklevel=2)
    return config
