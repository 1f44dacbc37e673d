"""`optimised` against `plan` and `webster` here, and against SUMO's own timing tools in SUMO.

python -m benchmarks.plans [SCENARIO ...] [--no-sumo] [--effort 1]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from xml.etree import ElementTree

import trafficgym
from benchmarks.peers import optional
from benchmarks.timing import DATA
from trafficgym.evaluation.optimising import Optimisation
from trafficgym.formats.plan_files import sumo_programmes
from trafficgym.formats.sumo.export.files import OPTIONS
from trafficgym.scenario.scenario import Scenario

SCENARIOS = (
    "arterial",
    "examples/main-street.yaml",
    *(DATA / "sumo" / name for name in ("ingolstadt7", "cologne3")),
    DATA / "cityflow" / "atlanta_1x5",
    DATA / "corpus" / "tshub-three",
)
SEEDS, SUMO_SEEDS, CHOOSING_SEED = 10, (0, 1), 100
CYCLES = {"own cycles": [], "one cycle": ["--unified-cycle"], "old cycles": ["--existing-cycle"]}


def _call(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


class InSumo:
    """Plain SUMO, on the scenario's own files or else on those that it is exported as."""

    def __init__(self, scenario: Scenario, home: Path, folder: Path) -> None:
        self.scenario, self.home, self.folder = scenario, home, folder

    def _files(self, seed: int) -> dict[str, tuple[str, ...]]:
        if self.scenario.config:
            return dict(self.scenario.files)
        folder = self.folder / str(seed)
        if not folder.exists():
            trafficgym.export_sumo(self.scenario, folder, seed=seed)
        names = {
            "config": "scenario.sumocfg",
            "sumo": "network.net.xml",
            "demand": "demand.rou.xml",
        }
        return {key: (str(folder / name),) for key, name in names.items()} | {"additional": ()}

    def delay(self, programmes: list[Path], seed: int) -> float:
        """Time lost and the wait to enter, over all vehicles that were due."""
        files, trips = self._files(seed), self.folder / "trips.xml"
        additional = ",".join([*files["additional"], *map(str, programmes)])
        end = self.scenario.begin + self.scenario.duration
        _call(
            self.home / "bin" / "sumo",
            *("-c", files["config"][0], "--seed", seed, "--end", end, "--tripinfo-output", trips),
            *(f"--{name}={value}" for name, value in OPTIONS.items()),
            *("--tripinfo-output.write-unfinished", "--tripinfo-output.write-undeparted"),
            *(["-a", additional] if programmes else []),
        )
        return statistics.mean(
            float(trip.attrib["timeLoss"]) + float(trip.attrib["departDelay"])
            for trip in ElementTree.parse(trips).iter("tripinfo")
        )

    def by_its_tools(self) -> tuple[str, list[Path]]:
        """The best of three kinds of cycle, with the scenario's usual yellow and all-red."""
        files, routes = self._files(CHOOSING_SEED), self.folder / "routes.rou.xml"
        net, tools, signals = files["sumo"][0], self.home / "tools", self.scenario.network.signals
        _call(
            *(self.home / "bin" / "duarouter", "-n", net, "-r", ",".join(files["demand"])),
            *(
                "-o",
                routes,
                "--ignore-errors",
                "--end",
                self.scenario.begin + self.scenario.duration,
            ),
            *(["-a", ",".join(files["additional"])] if files["additional"] else []),
        )
        yellow = statistics.median_low(g.yellow for s in signals for g in s.greens if g.yellow)
        all_red = statistics.median_low(sum(g.all_red for g in s.greens) for s in signals)
        plans = {}
        for index, (name, flags) in enumerate(CYCLES.items()):
            plans[name] = splits, offsets = [self.folder / f"{index}{x}.add.xml" for x in "ab"]
            _call(
                *(sys.executable, tools / "tlsCycleAdaptation.py", "-n", net, "-r", routes),
                *("-b", self.scenario.begin, "-y", round(yellow), "-a", round(all_red), "-g", 5),
                *("-o", splits, *flags),
            )
            coordinator = tools / "tlsCoordinator.py"
            _call(sys.executable, coordinator, "-n", net, "-r", routes, "-a", splits, "-o", offsets)
        best = min(plans, key=lambda name: self.delay(plans[name], CHOOSING_SEED))
        return best, plans[best]


def _here(result: Optimisation) -> list[str]:
    judged = result.evaluation.jittered or result.evaluation
    names = "plan", "webster", "optimised"
    plan, webster, ours = (judged.values(name, "mean_delay") for name in names)
    waits = (f"{judged.values(name, 'longest_wait').max():.0f}" for name in names)
    gain = result.gain("webster")
    return [
        *(f"{delays.mean():.1f}" for delays in (plan, webster, ours)),
        f"{gain.mean / webster.mean():.0%} ± {gain.margin / webster.mean():.0%}",
        f"{(1 - ours / webster).min():.0%}",
        " / ".join(waits),
    ]


def _in_sumo(scenario: Scenario, result: Optimisation, home: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        sumo, file = InSumo(scenario, home, Path(folder)), Path(folder, "optimised.add.xml")
        file.write_text(sumo_programmes(scenario, result.found.signals), encoding="utf-8")
        name, theirs = sumo.by_its_tools()
        plan, tools, ours = (
            [sumo.delay(files, seed) for seed in SUMO_SEEDS]
            for files in ([], theirs, [file] if result.found.signals else [])
        )
    return [
        f"{statistics.mean(plan):.1f}",
        f"{statistics.mean(tools):.1f} ({name})",
        f"{statistics.mean(ours):.1f}",
        f"{1 - sum(ours) / sum(tools):.0%}",
        f"{min(1 - a / b for a, b in zip(ours, tools, strict=True)):.0%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=SCENARIOS)
    parser.add_argument("--no-sumo", action="store_true")
    parser.add_argument("--effort", type=float, default=1.0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", trafficgym.ScenarioWarning)
    sumo = None if arguments.no_sumo else optional("sumo")
    print("Here: plan, webster, optimised, gain, worst seed, longest waits, runs, core-seconds")
    print("In SUMO: plan, SUMO's tools, optimised, gain, worst seed")
    for source in arguments.scenarios:
        scenario, start = trafficgym.load(source), time.process_time()
        result = trafficgym.optimise(scenario, effort=arguments.effort, seeds=SEEDS, quiet=True)
        cells = [*_here(result), str(result.found.runs), f"{time.process_time() - start:.0f}"]
        print(f"Here    | {source} | {' | '.join(cells)} |", flush=True)
        if sumo:
            cells = _in_sumo(scenario, result, Path(sumo.SUMO_HOME))
            print(f"In SUMO | {source} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
