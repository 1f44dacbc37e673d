"""Scenarios here, in SUMO from their exported files, and here again from those files.

    python -m benchmarks.export [--seeds N] [--controller NAME] [SCENARIO ...]

It compares mean travel times. `plan` runs in plain `sumo`, and any other controller on the back
end. The public data sets need TRAFFICGYM_DATA, or a download.
"""

import argparse
import subprocess
import tempfile
import warnings
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

import trafficgym
from trafficgym.extras import require
from trafficgym.formats import Source

EXAMPLES = Path(__file__).parents[1] / "examples"
SCENARIOS = (
    *("atlanta", "hangzhou_1x1", "hangzhou", "jinan", "manhattan"),
    *map(str, sorted(EXAMPLES.glob("*.yaml"))),
    *("intersection", "major-minor", "arterial", "grid-3x3", "crossroads", "roundabout", "on-ramp"),
    *(f"town-{seed}" for seed in range(100, 108)),
    *(f"split-town-{seed}" for seed in range(108, 112)),
)


class Comparison(NamedTuple):
    here: float
    sumo: float
    reloaded: float

    @property
    def error(self) -> float:
        return self.sumo / self.here - 1


def _travel_time(scenario: Source, controller: str, seed: int, **options: Any) -> float:
    result = trafficgym.evaluate(scenario, controller, seeds=[seed], **options)
    return result.results[0].metrics.mean_travel_time


def _in_plain_sumo(config: Path) -> float:
    """As here, a trip lasts from when it is due, and those that are not over count too."""
    trips = config.with_name("trips.xml")
    options = [f"--tripinfo-output.write-{kind}" for kind in ("unfinished", "undeparted")]
    program = Path(require("sumo", "sumo").SUMO_HOME, "bin", "sumo")
    command = [str(program), "-c", str(config), f"--tripinfo-output={trips}", *options]
    subprocess.run(command, check=True, capture_output=True)
    rows = [trip.attrib for trip in ElementTree.parse(trips).iter("tripinfo")]
    return float(np.mean([float(row["duration"]) + float(row["departDelay"]) for row in rows]))


def _on_seed(scenario: trafficgym.Scenario, controller: str, seed: int) -> Comparison:
    with tempfile.TemporaryDirectory() as folder:
        config = trafficgym.export_sumo(scenario, folder, seed=seed)
        here, reloaded = (_travel_time(each, controller, seed) for each in (scenario, config))
        if controller == "plan":
            return Comparison(here, _in_plain_sumo(config), reloaded)
        return Comparison(here, _travel_time(scenario, controller, seed, backend="sumo"), reloaded)


def compare(source: Source, controller: str = "plan", seeds: int = 1) -> Comparison:
    with warnings.catch_warnings(action="ignore", category=trafficgym.ScenarioWarning):
        scenario = trafficgym.load(source)
        return Comparison(*np.mean([_on_seed(scenario, controller, s) for s in range(seeds)], 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=SCENARIOS)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--controller", default="plan")
    args = parser.parse_args()
    print("| Scenario | Travel time | SUMO's | Difference | Loaded again |\n" + "|---" * 5 + "|")
    errors = {}
    for source in args.scenarios:
        found, name = compare(source, args.controller, args.seeds), Path(source).name
        errors[name] = abs(found.error)
        print(
            f"| {name} | {found.here:.1f} | {found.sumo:.1f} | {found.error:+.1%} "
            f"| {found.reloaded / found.here - 1:+.1%} |",
            flush=True,
        )
    worst = max(errors, key=errors.__getitem__)
    print(f"Median {np.median(list(errors.values())):.1%}, worst {errors[worst]:.1%} on {worst}")


if __name__ == "__main__":
    main()
