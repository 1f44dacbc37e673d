"""Controllers side by side, as a picture, a video, a page to explore, or trajectories."""

import math
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from trafficgym.evaluation.controllers import controllers_of, named_apart, shared_options
from trafficgym.extras import require
from trafficgym.formats import Source, load
from trafficgym.formats.files import write_whole
from trafficgym.formats.outputs import check_writable, writing
from trafficgym.recording import Recording
from trafficgym.scenario.scenario import Scenario
from trafficgym.simulation import Traffic

FORMATS = (".png", ".gif", ".mp4", ".html", ".csv", ".parquet")
MOST_SAMPLES = 5_000_000  # of a vehicle in a frame, that are recorded unless `seconds` is given


def record(
    scenario: Scenario,
    controllers: Any,
    options: dict[str, Any],
    seed: int,
    start: float,
    end: float,
    period: float | None,
    is_limited: bool,
) -> dict[str, tuple[Traffic, Recording | None]]:
    """Run each controller to `end`, recording from `start` if there is a period. Where it
    `is_limited`, all recordings end early if one would hold more than its share of samples."""
    compared, played = named_apart(controllers_of(controllers)), {}
    if not compared:
        raise ValueError("expected at least one controller")
    if options.get("backend", "trafficgym") != "trafficgym":
        raise ValueError("only trafficgym's own simulator can be rendered")
    if unused := {"duration", "warmup"} & options.keys():
        raise ValueError(f"expected start and seconds to choose the time, not {min(unused)}")
    options = shared_options(compared, options, scenario)
    for each in compared:
        each.prepare(scenario, options)
    options |= {"duration": max(end, 1.0)}
    most = MOST_SAMPLES / len(compared) if is_limited else math.inf
    frames: int | None = None
    for each in compared:
        steps = each.play(scenario, [seed], options)
        traffic = Traffic(next(steps).episodes[0])
        recording = None if period is None else traffic.record(period, start)
        played[each.name] = traffic, recording
        for _ in steps:
            if recording is not None and len(recording) >= 2:
                if recording.rows > most or len(recording) >= (frames or math.inf):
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
    scenario: Source,
    controllers: Any = "plan",
    *,
    out: str | os.PathLike[str],
    start: float | None = None,
    seconds: float | None = None,
    period: float | None = None,
    centre: str | None = None,
    span: float | None = None,
    size: tuple[int, int] | None = None,
    seed: int = 0,
    check: Callable[[Path], None] = lambda path: check_writable([path]),
    **options: Any,
) -> dict[str, Traffic]:
    """As the command, for whatever `evaluate` takes. The ending of `out` picks the format, and
    `check` may refuse to write there. Returns each controller's traffic at the end."""
    from PIL import Image

    from trafficgym.view import frames, replay, screen, video

    out, scenario = Path(out), load(scenario)
    kind = out.suffix.lower()
    are_several = isinstance(controllers, list | tuple | dict) and len(controllers) > 1
    if kind not in FORMATS or (kind in (".csv", ".parquet") and are_several):
        raise ValueError(
            f"{out}: expected one of {', '.join(FORMATS)}, and one controller for trajectories"
        )
    for name, value, least in (
        ("start", start, 0),
        ("seconds", seconds, 1),
        ("period", period, 0.05),
    ):
        if value is not None and not least <= value < math.inf:
            raise ValueError(f"{name} is {value}, expected at least {least} s")
    check(out)
    is_video = kind in (".gif", ".mp4")
    if kind == ".png":
        _note_unused(kind, seconds=seconds, period=period)
    elif not is_video:
        _note_unused(kind, centre=centre, span=span, size=size)
    if kind == ".parquet":
        require("pyarrow", "parquet")
    if start is None:
        start = min(600.0, scenario.duration / 2) if kind == ".png" or is_video else 0.0
    usual = 120 if is_video else min(max(scenario.duration - start, 1), 3600)
    end = start + (0 if kind == ".png" else seconds or usual)
    period = None if kind == ".png" else period or (0.5 if is_video else 1.0)
    played = record(scenario, controllers, options, seed, start, end, period, not seconds)
    traffics = {name: traffic for name, (traffic, _) in played.items()}
    recordings = {name: kept for name, (_, kept) in played.items() if kept is not None}
    size = size or (frames.SIZE if len(played) == 1 else (720, 720))
    check(out)  # again, for what was read during the run
    if kind == ".html":
        write_whole(out, replay.replay_page(recordings).encode())
    elif is_video:
        compiled = next(iter(traffics.values())).episode.compiled
        video.write_video(recordings, frames.Painter(compiled, size, centre, span), out)
    elif kind == ".png":
        views = [
            screen.picture(traffic, screen.painter_for(traffic, size, centre, span), name)
            for name, traffic in traffics.items()
        ]
        with writing(out) as draft:
            Image.fromarray(video.side_by_side(views)).save(draft)
    else:
        next(iter(recordings.values())).save(out)
    return traffics
