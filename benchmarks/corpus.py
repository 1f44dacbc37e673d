"""Mean travel times on published SUMO scenarios, beside SUMO's own recorded results.

    python -m benchmarks.corpus RECORDED.json [NAME ...]

The file has, by scenario, SUMO's travel time on three seeds and under three changes of its own
settings. The least and greatest of those six are SUMO's own range.
"""

import json
import sys
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import trafficgym
from benchmarks.timing import DATA


def public_scenarios() -> list[str]:
    return sorted({path.parent.name for path in DATA.glob("*/*/*.sumocfg")})


def config_of(name: str) -> Path:
    return next(
        path for kind in ("corpus", "sumo") for path in (DATA / kind / name).glob("*.sumocfg")
    )


def load_quietly(name: str) -> trafficgym.Scenario:
    with warnings.catch_warnings(action="ignore", category=trafficgym.ScenarioWarning):
        return trafficgym.load(config_of(name))


class Comparison(NamedTuple):
    name: str
    here: float
    sumo: float
    low: float
    high: float

    @property
    def error(self) -> float:
        return self.here / self.sumo - 1

    @property
    def outside(self) -> float:
        """By how much it misses SUMO's own range."""
        return self.here / min(max(self.here, self.low), self.high) - 1

    def __str__(self) -> str:
        return (
            f"| {self.name} | {self.here:.1f} | {self.sumo:.1f} "
            f"| {self.low:.0f} to {self.high:.0f} "
            f"| {self.error:+.1%} | {f'{self.outside:+.0%}' if self.outside else ''} |"
        )


def compare(name: str, recorded: dict[str, Any]) -> Comparison:
    result = trafficgym.evaluate(load_quietly(name), "plan", seeds=3)
    times = [*recorded["seeds"], *(recorded[key] for key in ("teleporting", "half_step", "idm"))]
    here = float(np.median(result.values("plan", "mean_travel_time")))
    return Comparison(name, here, recorded["mean_travel_time"], min(times), max(times))


def main() -> None:
    recorded, errors = json.loads(Path(sys.argv[1]).read_text()), []
    print("| Scenario | Travel time | SUMO's | SUMO's own range | Error | Outside the range |")
    print("|---" * 6 + "|")
    for name in sys.argv[2:] or recorded:
        try:
            comparison = compare(name, recorded[name])
        except trafficgym.ScenarioError:
            print(f"| {name} | refused | {recorded[name]['mean_travel_time']} | | | |")
            continue
        errors.append(abs(comparison.error))
        print(comparison, flush=True)
    print(f"{len(errors)} ran: median error {np.median(errors):.1%}, worst {max(errors):.1%}")


if __name__ == "__main__":
    main()
