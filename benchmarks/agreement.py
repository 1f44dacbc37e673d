"""How near the results are to CityFlow's and SUMO's, on the same files and controllers.

    python -m benchmarks.agreement [RECORDED.json]

With a file of recorded results it compares with those; otherwise it runs the peers.
"""

import functools
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import trafficgym
from benchmarks.peers import optional
from benchmarks.timing import CITYFLOW_SETS, RESCO_SETS

_load = functools.cache(trafficgym.load)


class Comparison(NamedTuple):
    peer: dict[str, Any]
    here: dict[str, float]

    @property
    def error(self) -> float:
        return self.here["mean_travel_time"] / self.peer["mean_travel_time"] - 1

    def __str__(self) -> str:
        peer, here = self.peer, self.here
        finished = (
            f"{here['finished']:.0f} | {peer['finished']:.0f}" if "finished" in peer else " | "
        )
        times = (
            f"{here['mean_travel_time']:.1f} | {peer['mean_travel_time']:.1f} | {self.error:+.1%}"
        )
        return f"| {peer['peer']} | {_name(peer)} | {peer['controller']} | {times} | {finished} |"


def _name(row: dict[str, Any]) -> str:
    return Path(row["scenario"]).parent.name or row["scenario"]


def _means(row: dict[str, Any], backend: str, seeds: int) -> dict[str, float]:
    result = trafficgym.evaluate(
        _load(_name(row)), row["controller"], protocol=row["protocol"], seeds=seeds, backend=backend
    )
    return {
        name: result.values(row["controller"], name).mean()
        for name in ("mean_travel_time", "due", "finished")
    }


def compare(row: dict[str, Any]) -> Comparison:
    return Comparison(row, _means(row, "trafficgym", 3))


def run_peers() -> Iterator[dict[str, Any]]:
    others = [(controller, "colight") for controller in ("cycle", "efficient-mp", "advanced-mp")]
    for name in CITYFLOW_SETS if optional("cityflow") else ():
        for controller, protocol in [("plan", None), *others * ("atlanta" not in name)]:
            row = {
                "peer": "CityFlow",
                "scenario": name,
                "controller": controller,
                "protocol": protocol,
            }
            yield row | _means(row, "cityflow", 1)
    for name in RESCO_SETS if optional("libsumo") else ():
        row = {"peer": "SUMO", "scenario": name, "controller": "plan", "protocol": None}
        yield row | _means(row, "sumo", 3)


def main() -> None:
    print(
        "| Simulator | Scenario | Controller | Travel time | Theirs | Error | Finished | Theirs |"
    )
    print("|---" * 8 + "|")
    errors: dict[str, list[float]] = {}
    for row in json.loads(Path(sys.argv[1]).read_text()) if sys.argv[1:] else run_peers():
        comparison = compare(row)
        errors.setdefault(row["peer"], []).append(abs(comparison.error))
        print(comparison, flush=True)
    for peer, found in errors.items():
        print(f"{peer}: median error {np.median(found):.1%}, worst {max(found):.1%}")


if __name__ == "__main__":
    main()
