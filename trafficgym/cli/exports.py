"""The command `export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import trafficgym
from trafficgym.cli.common import Begin, DemandFiles, End, Plugins, SkipBadTrips, load_plugins
from trafficgym.cli.outputs import check_outputs


class Format(StrEnum):
    SUMO = "sumo"
    ONNX = "onnx"


def _refuse(to: Format, **options: object) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise ValueError(f"--{given[0]} does not go with --to {to}")


def export(
    source: Annotated[
        str, Argument(help="For sumo, a scenario. For onnx, a run's folder or pretrained.")
    ],
    to: Annotated[Format, Option(case_sensitive=False, help="What to write.")],
    out: Annotated[Path, Option(help="For sumo, a folder. For onnx, a file.")],
    seed: Annotated[
        int | None, Option(min=0, help="For sumo: whose departures are written; by default 0.")
    ] = None,
    scale: Annotated[float | None, Option(help="For sumo: multiply the demand.")] = None,
    scenario: Annotated[
        list[str] | None,
        Option(help="For onnx: make room for its signals, in place of the run's. Repeatable."),
    ] = None,
    demand: DemandFiles = None,
    skip_bad_trips: SkipBadTrips = False,
    begin: Begin = None,
    end: End = None,
    plugin: Plugins = None,
) -> None:
    """Write a scenario as SUMO files, or a trained policy as an ONNX model."""

    def load(name: str) -> trafficgym.Scenario:
        return trafficgym.load(name, demand, skip_bad_trips=skip_bad_trips, begin=begin, end=end)

    load_plugins(plugin)
    if to == Format.SUMO:
        _refuse(to, scenario=scenario or None)
        loaded = load(source).scale_demand(1.0 if scale is None else scale)
        config = trafficgym.export_sumo(loaded, out, seed=seed or 0)
        print(
            f"Wrote {config}, with the departures of seed {seed or 0}. Drivers change lanes and "
            "take gaps there by SUMO's models, and those of one class differ only in speed."
        )
        return
    _refuse(to, seed=seed, scale=scale)
    if not scenario and (demand or skip_bad_trips or (begin, end) != (None, None)):
        raise ValueError("with --to onnx, the options that load a scenario need --scenario")
    scenarios = list(map(load, scenario or ()))
    check_outputs(out, controllers=[source])
    print(f"Wrote {trafficgym.export_onnx(source, out, scenarios)}")
