"""The commands `render`, `diagram` and `calibrate`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import trafficgym
from trafficgym.cli.common import (
    Begin,
    Controllers,
    DemandFiles,
    End,
    Plugins,
    ProtocolName,
    ScenarioName,
    Seed,
    SkipBadTrips,
    load_plugins,
)
from trafficgym.cli.outputs import check_outputs, unused, write_text
from trafficgym.evaluation.render import FORMATS, record
from trafficgym.formats.outputs import check_writable, writing
from trafficgym.scenario.builtin import ring

Start = Annotated[float | None, Option(min=0, help="Seconds into the window.")]
Seconds = Annotated[float | None, Option(min=1, help="How long from then.")]
RING_DENSITIES = (4, 8, 12, 16, 20, 25, 30, 40, 50, 65, 80, 100, 120)  # vehicles a km


def render(
    scenario: ScenarioName,
    out: Annotated[
        Path | None,
        Option(help=f"Its ending picks the format: {', '.join(FORMATS)}. By default replay.html."),
    ] = None,
    controller: Controllers = None,
    start: Start = None,
    seconds: Seconds = None,
    period: Annotated[float | None, Option(min=0.05, help="Seconds between frames.")] = None,
    centre: Annotated[str | None, Option(help="A junction or signal to look at.")] = None,
    span: Annotated[float | None, Option(help="Metres across the picture's shorter side.")] = None,
    size: Annotated[
        tuple[int, int] | None, Option(help="Width and height of each view, in pixels.")
    ] = None,
    demand: DemandFiles = None,
    skip_bad_trips: SkipBadTrips = False,
    begin: Begin = None,
    end: End = None,
    protocol: ProtocolName = None,
    seed: Seed = 0,
    plugin: Plugins = None,
) -> None:
    """A picture, a video, a page to explore, or trajectories. Controllers stand side by side."""
    out, names = out or unused("replay.html"), controller or ["plan"]
    load_plugins(plugin)
    traffics = trafficgym.render(
        trafficgym.load(scenario, demand, skip_bad_trips=skip_bad_trips, begin=begin, end=end),
        names,
        out=out,
        start=start,
        seconds=seconds,
        period=period,
        centre=centre,
        span=span,
        size=size,
        seed=seed,
        check=lambda path: check_outputs(path, controllers=names),
        protocol=protocol,
    )
    for name, traffic in traffics.items():
        if gridlock := traffic.gridlock():
            print(f"Under {name}: {gridlock}")
    print(f"Wrote {out}")


def diagram(
    kind: Literal["fundamental", "time-space", "speed-map"],
    scenario: Annotated[
        str | None, Option(help="By default ring, arterial or on-ramp, to suit the kind.")
    ] = None,
    out: Annotated[Path | None, Option(help="PNG, PDF or SVG; by default KIND.png.")] = None,
    road: Annotated[
        list[str] | None, Option(help="Roads of the route, in order; by default the busiest route.")
    ] = None,
    controller: Annotated[str, Option()] = "plan",
    start: Start = None,
    seconds: Seconds = None,
    protocol: ProtocolName = None,
    seed: Seed = 0,
    plugin: Plugins = None,
) -> None:
    """Draw a diagram of the traffic along a route."""
    from matplotlib.backend_bases import FigureCanvasBase

    from trafficgym import analysis
    from trafficgym.view.charts import save

    out = out or unused(f"{kind}.png")
    if out.suffix.lower()[1:] not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"{out}: expected a name that ends in .png, .pdf or .svg")
    load_plugins(plugin)
    name = (
        scenario or {"fundamental": "ring", "time-space": "arterial", "speed-map": "on-ramp"}[kind]
    )
    is_sweep = kind == "fundamental" and name == "ring"
    scenarios = (
        [ring(vehicles=density) for density in RING_DENSITIES]
        if is_sweep
        else [trafficgym.load(name)]
    )
    check_outputs(out, controllers=[controller])
    start = min(300.0, scenarios[0].duration / 2) if start is None else start
    end = start + (seconds or (400 if kind == "time-space" else 900))
    rules = {"protocol": protocol}
    recordings: Any = [
        record(each, controller, rules, seed, start, end, 1.0, not seconds).popitem()[1][1]
        for each in scenarios
    ]
    draw: Any = getattr(analysis, kind.replace("-", "_"))
    figure = draw(recordings if is_sweep else recordings[0], road or None)
    with writing(out) as draft:
        save(figure, draft)
    print(f"Wrote {out}")


def calibrate(
    csv: Annotated[Path, Argument(help="Leader-follower trajectories.")],
    out: Annotated[
        Path | None, Option(help="Where to write the driver class; by default NAME.yaml.")
    ] = None,
    name: str = "calibrated",
    column: Annotated[
        list[str] | None, Option(help="NAME=HEADER, where a header is not the usual one.")
    ] = None,
) -> None:
    """Fit IDM to trajectories, and write a driver class that scenarios can use."""
    from trafficgym import analysis

    if any("=" not in entry for entry in column or ()):
        raise ValueError("expected --column NAME=HEADER, as in --column leader_position=x1")
    is_named, out = out is not None, out or Path(f"{name}.yaml")
    if out.exists() and not is_named:
        raise ValueError(
            f"{out} exists; name it with --out to replace it, or choose another --name"
        )
    check_writable([out], [csv])
    check_outputs(out)
    result = analysis.calibrate(csv, dict(entry.split("=", 1) for entry in column or ()), name)
    write_text(out, result.to_yaml())
    print(f"{result}\nWrote {out}")
