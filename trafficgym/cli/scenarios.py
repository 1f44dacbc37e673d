"""The commands `check` and `import`."""

import warnings
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Exit, Option, echo

import trafficgym
from trafficgym.cli.common import Begin, DemandFiles, End, ScenarioName, SkipBadTrips
from trafficgym.control.webster import critical_ratios, lane_flows
from trafficgym.core.setup.compiled import CompiledScenario
from trafficgym.formats.datasets import datasets
from trafficgym.formats.outputs import writing

LISTED = 200  # problems, and signals


def _summary(scenario: trafficgym.Scenario) -> list[str]:
    network, compiled = scenario.network, CompiledScenario(scenario, trafficgym.Protocol(), 0.5)
    kilometres = sum(lane.length for lane in network.lanes.values()) / 1000
    lines = [
        f"{scenario.name}: {len(network.roads)} roads, {len(network.lanes)} "
        f"lanes ({kilometres:.1f} km), "
        f"{len(network.signals)} signals; traffic keeps {'left' if network.left_hand else 'right'}",
        f"About {scenario.expected_vehicles:,.0f} vehicles in "
        f"{scenario.duration:g} s from {scenario.begin:g} s; "
        f"classes: {', '.join(scenario.demand.vehicle_classes)}; "
        f"incidents: {len(scenario.incidents)}",
    ]
    flows = lane_flows(compiled)
    rows = sorted(
        ((critical_ratios(view, flows).sum(), view) for view in compiled.signals),
        key=lambda row: -row[0],
    )
    lines += ["phases  lanes  vehicles/h  demand/capacity  signal"] if rows else []
    for ratio, view in rows[:LISTED]:
        volume = 3600 * np.sum(flows[view.first_sensor :][: len(view.lanes)])
        lines.append(
            f"{len(view.greens):6} {len(view.lanes):6} {volume:11.0f} {ratio:16.2f}  {view.id}"
        )
    if any(ratio > 0.9 for ratio, _ in rows):
        lines.append(
            "Capacity is before time lost in changes: above about "
            "0.9, queues grow under any controller."
        )
    return lines + [f"Note: {note}" for note in scenario.notes]


def check(
    scenario: ScenarioName,
    demand: DemandFiles = None,
    skip_bad_trips: SkipBadTrips = False,
    begin: Begin = None,
    end: End = None,
) -> None:
    """List everything that is wrong with a scenario, or else summarise it."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", trafficgym.ScenarioWarning)
            loaded = trafficgym.load(
                scenario, demand, skip_bad_trips=skip_bad_trips, begin=begin, end=end
            )
            lines = _summary(loaded)
    except trafficgym.ScenarioError as error:
        for problem in error.problems[:LISTED]:
            echo(f"error: {problem}", err=True)
        if len(error.problems) > LISTED:
            echo(f"and {len(error.problems) - LISTED} more", err=True)
        raise Exit(2) from None
    print(
        "\n".join(
            lines
            + (
                [f"This data set is {datasets()[scenario].credit}"]
                if scenario in datasets()
                else []
            )
        )
    )


def import_map(
    map: Annotated[Path, Argument(help="An OpenStreetMap (.osm) or OpenDRIVE (.xodr) file.")],
    out: Annotated[Path, Option(help="A new folder for the scenario.")],
    left_hand: Annotated[
        bool | None,
        Option("--left-hand/--right-hand", help="By default, by the map's tags or place."),
    ] = None,
    signalise: Annotated[
        bool, Option("--signalise", help="Put a light on every crossing without one.")
    ] = False,
    rate: Annotated[
        float | None, Option(min=0, help="Random trips an hour; by default by the map's size.")
    ] = None,
) -> None:
    """Turn a map into a scenario that runs without SUMO."""
    from PIL import Image

    from trafficgym.formats.maps import importer as maps
    from trafficgym.view.frames import Painter
    from trafficgym.view.screen import picture

    sim = trafficgym.Simulation(maps.import_map(map, out, left_hand, signalise, rate))
    sim.run(300)
    view = picture(sim, Painter(sim.episode.compiled, whole=True), sim.scenario.name)
    with writing(out / "map.png") as draft:
        Image.fromarray(view).save(draft)
    print("\n".join(_summary(sim.scenario)))
    following = (
        f"trafficgym train --scenario {out}"
        if sim.scenario.network.signals
        else "import it again with --signalise, to train on it"
    )
    print(f"Look at {out / 'map.png'}. Next: {following}")
