"""The commands `render`, `diagram` and `calibrate`."""

import math
import warnings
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
from trafficgym.evaluation.controllers import common_rules, controller_of
from trafficgym.extras import require
from trafficgym.formats.outputs import check_writable, writing
from trafficgym.recording import Recording
from trafficgym.scenario.builtin import ring
from trafficgym.simulation import Traffic

Start = Annotated[float | None, Option(min=0, help="Seconds into the window.")]
Seconds = Annotated[float | None, Option(min=1, help="How long from then.")]
FORMATS = (".png", ".gif", ".mp4", ".html", ".csv", ".parquet")
RING_DENSITIES = (4, 8, 12, 16, 20, 25, 30, 40, 50, 65, 80, 100, 120)  # vehicles a km
MOST_SAMPLES = 5_000_000  # of a vehicle in a frame, that are recorded unless --seconds is given


def _play(
    scenario: trafficgym.Scenario,
    names: list[str],
    protocol: str | None,
    seed: int,
    start: float,
    end: float,
    period: float | None,
    most: float,
) -> dict[str, tuple[Traffic, Recording | None]]:
    """Run each controller to `end`, recording from `start` if there is a period. All recordings
    end early if one would hold more than its share of the `most` samples."""
    compared = [controller_of(name) for name in names]
    options, played = common_rules(compared, protocol) | {"duration": max(end, 1.0)}, {}
    frames: int | None = None
    for each in compared:
        steps = each.play(scenario, [seed], options)
        traffic = Traffic(next(steps).episodes[0])
        recording = None if period is None else traffic.record(period, start)
        played[each.name] = traffic, recording
        for _ in steps:
            if recording is not None and len(recording) >= 2:
                if recording.rows > most / len(names) or len(recording) >= (frames or math.inf):
                    frames = min(len(recording), frames or len(recording))
                    break
    if frames is not None and recording is not None:
        for _, kept in played.values():
            if kept is not None:
                kept.stop(frames)
        if (seconds := (frames - 1) * recording.period) + recording.period < end - start:
            warnings.warn(
                f"there are so many vehicles that only {seconds:g} of {end - start:g} s were "
                "recorded; --start and --seconds choose another part, or a longer one",
                stacklevel=1,
            )
    return played


def _note_unused(kind: str, **options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            warnings.warn(f"--{name} does nothing for a {kind} file", stacklevel=1)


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
    from PIL import Image

    from trafficgym.view import frames, replay, screen, video

    out = out or unused("replay.html")
    kind, names = out.suffix.lower(), controller or ["plan"]
    if kind not in FORMATS or (kind in (".csv", ".parquet") and len(names) > 1):
        raise ValueError(
            f"{out}: expected one of {', '.join(FORMATS)}, and one controller for trajectories"
        )
    load_plugins(plugin)
    loaded = trafficgym.load(scenario, demand, skip_bad_trips=skip_bad_trips, begin=begin, end=end)
    is_video = kind in (".gif", ".mp4")
    check_outputs(out, controllers=names)
    if kind == ".png":
        _note_unused(kind, seconds=seconds, period=period)
    elif not is_video:
        _note_unused(kind, centre=centre, span=span, size=size)
    if kind == ".parquet":
        require("pyarrow", "parquet")
    start = (
        (min(600.0, loaded.duration / 2) if kind == ".png" or is_video else 0.0)
        if start is None
        else start
    )
    end = start + (
        0
        if kind == ".png"
        else seconds or (120 if is_video else min(max(loaded.duration - start, 1), 3600))
    )
    played = _play(
        loaded,
        names,
        protocol,
        seed,
        start,
        end,
        None if kind == ".png" else period or (0.5 if is_video else 1.0),
        math.inf if seconds else MOST_SAMPLES,
    )
    recordings = {
        name: recording for name, (_, recording) in played.items() if recording is not None
    }
    first = next(iter(played.values()))[0]
    size = size or (frames.SIZE if len(played) == 1 else (720, 720))
    check_outputs(out)  # again, for what was read during the run
    if kind == ".html":
        write_text(out, replay.replay_page(recordings))
    elif is_video:
        video.write_video(
            recordings, frames.Painter(first.episode.compiled, size, centre, span), out
        )
    elif kind == ".png":
        views = [
            screen.picture(traffic, screen.painter_for(traffic, size, centre, span), name)
            for name, (traffic, _) in played.items()
        ]
        with writing(out) as draft:
            Image.fromarray(video.side_by_side(views)).save(draft)
    else:
        next(iter(recordings.values())).save(out)
    for name, (traffic, _) in played.items():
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
    most = math.inf if seconds else MOST_SAMPLES
    recordings: Any = [
        next(iter(_play(each, [controller], protocol, seed, start, end, 1.0, most).values()))[1]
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
