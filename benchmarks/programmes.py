"""`plan` beside SUMO's own signal logic, on fresh netgenerate towns with each kind of programme.

    python -m benchmarks.programmes [--towns N] [--first K] [--people P] [KIND or FILE.sumocfg ...]

With `--people`, the towns have sidewalks, crossings and so many walks an hour.
It compares the mean travel time, and for each link the mean length of its greens.
"""

import argparse
import copy
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

import trafficgym
from trafficgym.extras import require

DURATION, SEEDS = 1800, 3
SHAPES = (
    "--grid --grid.number=3 --grid.length=250 --grid.attach-length=200",
    "--spider --spider.arm-number=4 --spider.circle-number=3 --spider.space-radius=200",
    "--rand --rand.iterations=30 --rand.min-distance=150 --rand.max-distance=300 --rand.grid",
)
Shown = dict[str, list[str]]  # by signal, its state in each second


def _set(logic: Element, **parameters: object) -> None:
    for key, value in parameters.items():
        SubElement(logic, "param", key=key.replace("_", "-"), value=str(value))


def _on_call(logic: Element, _: Element) -> None:
    _set(logic, minRecall="2,6")


def _coordinate(logic: Element, _: Element) -> None:
    """Each side of the barrier gets 40 s, of which a leading phase has 15."""
    parameters = {param.get("key"): param.get("value", "") for param in logic.iter("param")}
    splits: dict[str, int] = {}
    for ring in (parameters[key].split(",") for key in ("ring1", "ring2")):
        for lead, main in (ring[:2], ring[2:]):
            splits |= {lead: 40 if main == "0" else 15, main: 40 if lead == "0" else 25}
    for phase in logic.iter("phase"):
        phase.set("maxDur", str(splits[phase.attrib["name"]] - 5))
    logic.set("offset", str(sum(map(ord, logic.attrib["id"])) * 7 % 80))
    _set(logic, coordinate_mode=True, total_cycle_length=80, minRecall="2,6", ignore_errors=True)


def _choose_next(logic: Element, _: Element) -> None:
    """A green may go on for as long as nobody else is waiting."""
    phases = logic.findall("phase")
    for index, phase in enumerate(phases):
        if "minDur" in phase.attrib:
            phase.set("next", f"{index} {(index + 1) % len(phases)}")


def _schedule(logic: Element, root: Element) -> None:
    """The net's programme, then one with half its greens, then none."""
    id, short = logic.attrib["id"], copy.deepcopy(logic)
    short.set("programID", "short")
    for phase in short.iter("phase"):
        phase.set("duration", str(max(int(phase.attrib["duration"]) // 2, 3)))
    root.append(short)
    waut = SubElement(root, "WAUT", id=id, refTime="0", startProg="0")
    SubElement(waut, "wautSwitch", time="600", to="short")
    SubElement(waut, "wautSwitch", time="1400", to="off")
    SubElement(root, "wautJunction", wautID=id, junctionID=id)


KINDS: dict[str, tuple[str, Callable[[Element, Element], None] | None]] = {
    "static": ("static", None),
    "actuated": ("actuated", None),
    "actuated-next": ("actuated", _choose_next),
    "delay_based": ("delay_based", None),
    "NEMA": ("NEMA", None),
    "NEMA-on-call": ("NEMA", _on_call),
    "NEMA-coordinated": ("NEMA", _coordinate),
    "WAUT": ("static", _schedule),
}


def write_town(folder: Path, kind: str, seed: int, people: int = 0) -> Path:
    """Returns its config."""
    home, (logic, change) = Path(require("sumo", "sumo").SUMO_HOME), KINDS[kind]
    lanes = 1 + seed // len(SHAPES) % 2
    netgenerate = (
        f"{SHAPES[seed % len(SHAPES)]} --seed={seed} -L {lanes} --turn-lanes=1 --no-turnarounds "
        f"--turn-lanes.length=50 --tls.guess --tls.guess.threshold=60 --tls.default-type={logic}"
    )
    trips = (
        f"-n net.xml -r routes.xml -e {DURATION} -p {2.4 / lanes} -s {seed} --fringe-factor=10 "
        "--min-distance=400"
    )
    walks = f"-n net.xml -o walks.xml -e {DURATION} -s {seed} --pedestrians --max-distance=800"
    netgenerate += " --sidewalks.guess --crossings.guess" * bool(people)
    random_trips = sys.executable, str(home / "tools" / "randomTrips.py")
    for command in (
        [str(home / "bin" / "netgenerate"), *netgenerate.split(), "-o", "net.xml"],
        [*random_trips, *trips.split()],
        *([[*random_trips, *walks.split(), f"--insertion-rate={people}"]] if people else []),
    ):
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    net, additional = ElementTree.parse(folder / "net.xml"), Element("additional")
    for element in net.findall(f"tlLogic[@type='{logic}']"):
        if change:
            change(element, additional)
    net.write(folder / "net.xml")
    ElementTree.ElementTree(additional).write(folder / "more.xml")
    demand = "routes.xml" + ",walks.xml" * bool(people)
    (folder / "run.sumocfg").write_text(
        f'<configuration><net-file value="net.xml"/><route-files value="{demand}"/>'
        f'<additional-files value="more.xml"/><end value="{DURATION}"/></configuration>'
    )
    return folder / "run.sumocfg"


def shown_here(config: Path, seed: int = 0) -> Shown:
    sim, shown = trafficgym.Simulation(config, seed=seed), defaultdict(list)
    while sim.time < sim.scenario.duration:
        sim.run(1)
        for id, state in sim.signals().items():
            shown[id].append(state)
    return shown


def shown_in_sumo(config: Path, seconds: int, seed: int = 0) -> Shown:
    sumo, shown = require("libsumo", "sumo"), defaultdict(list)
    sumo.start(["sumo", "-W", "-c", str(config), f"--seed={seed}", "--time-to-teleport=-1"])
    try:
        for _ in range(seconds):
            sumo.simulationStep()
            for id in sumo.trafficlight.getIDList():
                state = sumo.trafficlight.getRedYellowGreenState(id)
                shown[id].append(state.translate(str.maketrans("YuoO", "yrgG")))
    finally:
        sumo.close()
    return shown


def mean_greens(states: list[str]) -> Iterator[float]:
    """By link; NaN for one that never had green."""
    for letters in zip(*states, strict=True):
        runs = [len(list(run)) for is_green, run in groupby(letters, "Gg".__contains__) if is_green]
        yield float(np.mean(runs)) if runs else np.nan


class Comparison(NamedTuple):
    here: float  # mean travel times
    sumo: float
    green_errors: list[float]

    @property
    def error(self) -> float:
        return self.here / self.sumo - 1


def compare(config: Path) -> Comparison:
    results = (
        trafficgym.evaluate(config, "plan", seeds=SEEDS, backend=backend)
        for backend in ("trafficgym", "sumo")
    )
    here, sumo = (result.values("plan", "mean_travel_time").mean() for result in results)
    ours = shown_here(config)
    theirs = shown_in_sumo(config, max(map(len, ours.values()), default=0))
    greens = (zip(mean_greens(ours[id]), mean_greens(theirs[id]), strict=True) for id in ours)
    return Comparison(here, sumo, [a / b - 1 for pairs in greens for a, b in pairs])


def towns(kind: str, seeds: Iterable[int], people: int) -> Iterator[Comparison]:
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            yield compare(write_town(Path(folder), kind, seed, people))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    parser.add_argument("--towns", type=int, default=6)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--people", type=int, default=0)
    args = parser.parse_args()
    print("| Programme | Travel time, by town | Worst | Length of greens: median error | Bias |")
    print("|---" * 5 + "|")
    for kind in args.kinds:
        seeds = range(args.first, args.first + args.towns)
        found = list(towns(kind, seeds, args.people)) if kind in KINDS else [compare(Path(kind))]
        errors = [comparison.error for comparison in found]
        greens = np.concatenate([comparison.green_errors for comparison in found])
        print(
            f"| {kind} | {', '.join(f'{error:+.1%}' for error in errors)} "
            f"| {max(errors, key=abs):+.1%} | {np.nanmedian(abs(greens)):.1%} "
            f"| {np.nanmedian(greens):+.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
