"""Packs recordings into one self-contained page."""

import base64
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from trafficgym.core.driving.state import WAITING_SPEED
from trafficgym.core.measure.poses import poses_of
from trafficgym.core.measure.state import Sample
from trafficgym.core.pedestrians.people import People
from trafficgym.recording import Recording
from trafficgym.scenario.settings.variation import STYLES
from trafficgym.view import roadside
from trafficgym.view import scene as style
from trafficgym.view.pages import page
from trafficgym.view.scene import Scene

VERSION = 2
GRAIN = 0.05  # m: positions are whole numbers of this


def _packed(values: Any, dtype: str) -> str:
    """Little-endian bytes, a plane for each byte of the number, deflated, as base64."""
    planes = np.ascontiguousarray(values).astype(dtype).reshape(-1, 1).view(np.uint8).T
    return base64.b64encode(zlib.compress(planes.tobytes(), 4)).decode()


def _steps(values: Any) -> str:
    """Differences from one sample to the next, which are small. The sign goes in the lowest bit."""
    steps = np.diff(np.round(values).astype(np.int64), prepend=0).astype(np.int32)
    return _packed((steps << 1) ^ (steps >> 31), "<i4")


def _people(recording: Recording, origin: Any) -> dict[str, Any] | None:
    """A track lasts from a person's coming to a kerb to their leaving the other. Its samples are
    consecutive."""
    if not (frames := recording.people):
        return None
    people = People._make(map(np.concatenate, zip(*frames.values(), strict=True)))
    frame = np.repeat(list(frames), [len(each.number) for each in frames.values()])
    order = np.argsort(people.number, kind="stable")
    people, frame = People._make(column[order] for column in people), frame[order]
    is_first = np.ones(len(frame), bool)
    is_first[1:] = (np.diff(people.number) != 0) | (np.diff(frame) != 1)
    is_first[1:] |= people.crosswalk[1:] != people.crosswalk[:-1]
    first = np.flatnonzero(is_first)
    x, y = (roadside.places(people, recording.episode.compiled.map.crosswalks) - origin).T
    return {
        "firstFrames": frame[first].tolist(),
        "counts": np.diff(first, append=len(frame)).tolist(),
        "x": _steps(x / GRAIN),
        "y": _steps(y / GRAIN),
        "isWaiting": _packed(people.is_waiting, "u1"),
    }


def _run(name: str, recording: Recording, origin: Any) -> dict[str, Any]:
    """Each vehicle's samples are consecutive."""
    episode, samples = recording.episode, recording.samples
    frame = np.repeat(np.arange(len(recording)), recording.counts)
    waiting = np.bincount(frame, samples["speed"] < WAITING_SPEED, len(recording))
    if parked := recording.parked:
        samples = np.concatenate([samples, *parked.values()], dtype=Sample.dtype)
        frame = np.append(frame, np.repeat(list(parked), [len(each) for each in parked.values()]))
    order = np.lexsort((frame, samples["trip"]))
    samples, frame = samples.take(order), frame[order]
    trips, first, counts = np.unique(samples["trip"], return_index=True, return_counts=True)
    poses = poses_of(episode.compiled.map.model, samples)
    bodies = episode.compiled.map.bodies[episode.schedule.trips["driver"][trips] // len(STYLES)]
    return {
        "name": name,
        "ids": episode.schedule.ids[trips].tolist(),
        "firstFrames": frame[first].tolist(),
        "counts": counts.tolist(),
        "lengths": bodies[:, 0].tolist(),
        "widths": bodies[:, 1].tolist(),
        "waiting": waiting.astype(int).tolist(),
        "x": _steps((poses["x"] - origin[0]) / GRAIN),
        "y": _steps((poses["y"] - origin[1]) / GRAIN),
        "heading": _steps(np.degrees(poses["heading"])),
        "speed": _steps(samples["speed"] * 10),
        "segment": _steps(samples["segment"]),
        "colours": _packed(recording.colours, "u1"),
        "people": _people(recording, origin),
    }


def replay_page(recordings: Mapping[str, Recording]) -> str:
    """The recordings must be of one scenario, over the same times."""
    first = next(iter(recordings.values()))
    compiled = first.episode.compiled
    if any(
        not np.array_equal(r.times, first.times)
        or not np.array_equal(r.episode.compiled.map.segment_ids, compiled.map.segment_ids)
        for r in recordings.values()
    ):
        raise ValueError("expected recordings of one network, over the same times")
    scene = Scene.of(compiled)
    origin = (scene.low + scene.high) / 2

    def flat(line: Any) -> list[float]:
        return (line - origin).round(2).ravel().tolist()

    links = {signal.id: signal.links for signal in compiled.scenario.network.signals}
    data = {
        "version": VERSION,
        "grain": GRAIN,
        "start": first.start,
        "period": first.period,
        "frames": len(first),
        "extent": (scene.high - scene.low).tolist(),
        "topSpeed": scene.top_speed,
        "style": {
            name: getattr(style, name.upper())
            for name in (
                "ground",
                "asphalt",
                "ink",
                "lights",
                "speeds",
                "marking",
                "people",
                "stop",
            )
        }
        | {"stripe": roadside.STRIPE, "person": roadside.PERSON},
        "surface": [[stroke.width, *flat(stroke.line)] for stroke in scene.surface],
        "dividers": [flat(line) for line in scene.dividers],
        "edges": [flat(line) for line in scene.edges],
        "stripes": [flat(line) for line in scene.stripes],
        "stops": [flat(line) for line in scene.stops],
        "arrows": [
            [link, *flat(line)]
            for link, line in zip(scene.links.tolist(), scene.arrows, strict=True)
        ],
        "links": sum(links.values()),
        "signals": [
            {"id": id, "at": flat(at), "first": compiled.map.first_link[id], "links": links[id]}
            for id, at in scene.signals.items()
        ],
        "segments": compiled.map.segment_ids.tolist(),
        "runs": [_run(name, recording, origin) for name, recording in recordings.items()],
    }
    return page("replay.html", title=compiled.scenario.name, data=data)
