"""The command `optimise`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import trafficgym
from trafficgym.cli.common import Begin, DemandFiles, End, ProtocolName, ScenarioName, SkipBadTrips


def optimise(
    scenario: ScenarioName,
    out: Annotated[
        Path | None, Option(help="A new file: .yaml for timing sheets, or .add.xml for SUMO.")
    ] = None,
    effort: Annotated[float, Option(help="Multiply the search's budget, by up to 100.")] = 1.0,
    seeds: Annotated[int, Option(min=1, max=100_000, help="How many judge it, from 0.")] = 10,
    signal: Annotated[list[str] | None, Option(help="Time only this signal. Repeatable.")] = None,
    protocol: ProtocolName = None,
    demand: DemandFiles = None,
    scale: Annotated[float, Option(help="Multiply the demand.")] = 1.0,
    skip_bad_trips: SkipBadTrips = False,
    begin: Begin = None,
    end: End = None,
) -> None:
    """Search cycles, splits and offsets, and print the gain on seeds that the search had not."""
    loaded = trafficgym.load(scenario, demand, skip_bad_trips=skip_bad_trips, begin=begin, end=end)
    result = trafficgym.optimise(
        loaded.scale_demand(scale),
        out,
        effort=effort,
        seeds=seeds,
        base=scenario,
        base_demand=demand or (),
        protocol=protocol,
        signals=signal or None,
    )
    print(result)
    if out:
        is_changed = skip_bad_trips or scale != 1 or (begin, end) != (None, None)
        hint = " Load it with the same --begin, --end, --scale and --skip-bad-trips."
        print(f"Wrote {out}.{hint * (is_changed and out.suffix.lower() != '.xml')}")
