"""Writes recordings as a GIF or an MP4, side by side."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import imageio.v2 as imageio
import numpy as np
from PIL import Image

from trafficgym.recording import Recording
from trafficgym.view.frames import Frame, Painter, clock


def side_by_side(frames: list[Frame]) -> Frame:
    for frame in frames[1:]:
        frame[:, :2] = 255
    return np.hstack(frames)


def _frames(recordings: Mapping[str, Recording], painter: Painter) -> Iterator[Frame]:
    colours = {name: recording.colours for name, recording in recordings.items()}
    for index, time in enumerate(min(recordings.values(), key=len).times):
        yield side_by_side(
            [
                painter.draw(r.frame(index), colours[name][index], f"{name}  {clock(time)}")
                for name, r in recordings.items()
            ]
        )


def write_video(
    recordings: Mapping[str, Recording], painter: Painter, path: Path, fps: float = 20.0
) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    frames = _frames(recordings, painter)
    if path.suffix.lower() == ".gif":
        images = (Image.fromarray(frame) for frame in frames)
        first = next(images).quantize(128, Image.Quantize.FASTOCTREE)
        rest = (image.quantize(palette=first, dither=Image.Dither.NONE) for image in images)
        first.save(path, save_all=True, append_images=rest, duration=1000 / fps, loop=0)
        return
    # The path is made absolute so that ffmpeg cannot take it for an option or a URL.
    with imageio.get_writer(path.resolve(), fps=fps, macro_block_size=2, quality=7) as writer:
        for frame in frames:
            writer.append_data(frame)
