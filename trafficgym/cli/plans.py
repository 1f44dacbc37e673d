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
        window = f"--begin {loaded.begin:.12g} --end {loaded.begin + loaded.duration:.12g}"
        given = {
            window: (begin, end) != (None, None),
            f"--scale {scale:.12g}": scale != 1,
            "--skip-bad-trips": skip_bad_trips,
            f"--protocol {protocol}": protocol is not None,
        }
        flags = " ".join(flag for flag, is_given in given.items() if is_given)
        is_sheet = out.suffix.lower() != ".xml"
        print(f"Wrote {out}." + (f" Load it with {flags}." if flags and is_sheet else ""))
