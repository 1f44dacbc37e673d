"""Trains each config of docs/results.md with three seeds, and prints that page's tables.

    python -m benchmarks.results [NAME ...]

Runs go in runs/results, and those that are already there are not trained again.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

import trafficgym
from benchmarks.peers import optional
from benchmarks.timing import CITYFLOW_SETS, RESCO_SETS
from trafficgym.evaluation import Evaluation
from trafficgym.evaluation.run import DEFAULT_CONTROLLERS
from trafficgym.learn.runs import Run


def runs_of(name: str) -> list[str]:
    folders = [Path("runs", "results", f"{name}-{seed}") for seed in range(3)]
    for seed, folder in enumerate(folders):
        if not folder.exists():
            trafficgym.train(f"configs/{name}.yaml", seed=seed, out=folder, threads=1, quiet=True)
    return [str(folder) for folder in folders]


def _cell(result: Evaluation, names: list[str], metric: str, pick: Any = np.mean) -> str:
    """For several runs: their mean, and their range."""
    values = [pick(result.values(name, metric)) for name in names]
    return f"{np.mean(values):.1f}" + (
        f" ({min(values):.1f} to {max(values):.1f})" if names[1:] else ""
    )


def _best_baseline(result: Evaluation) -> str:
    return str(result.summary()[0].best_baseline)


def _row(*cells: Any) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def _minutes(runs: list[str]) -> str:
    return f"{max(Run(Path(run)).curve()[-1]['seconds'] for run in runs) / 60:.1f} min"


def colight(name: str) -> None:
    runs = runs_of(name)
    listed, jittered = (
        trafficgym.evaluate(name, [*runs, "advanced-mp"], jitter=jitter) for jitter in (0, 60)
    )
    tuned = trafficgym.evaluate(name, protocol="colight")
    best = _best_baseline(tuned)
    for label, names, plain, moved in (
        (f"PPO, {_minutes(runs)}", runs, listed, jittered),
        ("`advanced-mp`", ["advanced-mp"], listed, jittered),
        (
            f"best tuned: `{best}`",
            [best],
            tuned,
            trafficgym.evaluate(name, best, protocol="colight", jitter=60),
        ),
    ):
        times = [
            _cell(plain, names, metric) for metric in ("mean_travel_time", "mean_approach_time")
        ]
        _row(
            name,
            label,
            *times,
            _cell(moved, names, "mean_travel_time"),
            _cell(plain, names, "longest_wait", np.max),
        )


def resco(name: str) -> None:
    runs = runs_of(name)
    here = trafficgym.evaluate(name, [*runs, *DEFAULT_CONTROLLERS], tune=True)
    there = optional("libsumo") and trafficgym.evaluate(name, runs, backend="sumo", seeds=2)
    best = _best_baseline(here)
    baseline = f"{_cell(here, [best], 'mean_delay')} (`{best}`)"
    in_sumo = _cell(there, runs, "mean_delay") if there else ""
    gridlocks = sum(here.values(run, "gridlocked").sum() for run in runs)
    _row(name, _minutes(runs), _cell(here, runs, "mean_delay"), baseline, in_sumo, gridlocks)


def starvation(name: str) -> None:
    for config in (name, f"{name}-greedy"):
        runs = runs_of(config)
        result = trafficgym.evaluate(name, runs)
        _row(config, _cell(result, runs, "mean_delay"), _cell(result, runs, "longest_wait", np.max))


def pretrained(_: str) -> None:
    for name in (*CITYFLOW_SETS, *RESCO_SETS, "single-intersection", "4x4-Lucas"):
        scenario = trafficgym.load(name).replace(duration=3600)
        result = trafficgym.evaluate(
            scenario, ["pretrained", *DEFAULT_CONTROLLERS], tune=True, quiet=True
        )
        judged = result.jittered or result
        best = _best_baseline(judged)
        delays = (_cell(judged, [each], "mean_delay") for each in ("pretrained", best))
        gridlocks = (judged.values(each, "gridlocked").sum() for each in ("pretrained", best))
        difference = f"{judged.difference('pretrained', best):+.1f}"
        _row(name, *delays, f"`{best}`", difference, " and ".join(map(str, gridlocks)))


PARTS = {
    **dict.fromkeys(("jinan", "hangzhou"), colight),
    **dict.fromkeys(("cologne1", "cologne8", "ingolstadt1", "ingolstadt21"), resco),
    "major-minor": starvation,
    "pretrained": pretrained,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part](part)
