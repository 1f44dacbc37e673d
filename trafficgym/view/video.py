"""Writes recordings as a GIF or an MP4, side by side."""

import contextlib
import itertools
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from imageio_ffmpeg import get_ffmpeg_exe
from PIL import Image

from trafficgym.formats.outputs import writing
from trafficgym.recording import Recording
from trafficgym.view.frames import Frame, Painter, clock


def side_by_side(frames: list[Frame]) -> Frame:
    for frame in frames[1:]:
        frame[:, :2] = 255
    return np.hstack(frames)


def _frames(recordings: Mapping[str, Recording], painter: Painter) -> Iterator[Frame]:
    colours = {name: recording.colours for name, recording in recordings.items()}
    people = {name: recording.people for name, recording in recordings.items()}
    for index, time in enumerate(min(recordings.values(), key=len).times):
        yield side_by_side(
            [
                painter.draw(
                    r.frame(index, with_parked=True),
                    colours[name][index],
                    f"{name}  {clock(time)}",
                    people[name].get(index),
                )
                for name, r in recordings.items()
            ]
        )


def _write_gif(frames: Iterator[Frame], path: Path, fps: float) -> None:
    images = (Image.fromarray(frame) for frame in frames)
    first = next(images).quantize(128, Image.Quantize.FASTOCTREE)
    rest = (image.quantize(palette=first, dither=Image.Dither.NONE) for image in images)
    first.save(path, save_all=True, append_images=rest, duration=1000 / fps, loop=0)


def _write_mp4(frames: Iterator[Frame], path: Path, fps: float) -> None:
    """ffmpeg is run from here because imageio's writer does not look at its exit status."""
    first = next(frames)
    height, width, _ = first.shape
    options = (
        f"-v error -xerror -y -f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {fps} -i - "
        "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -vcodec libx264 -pix_fmt yuv420p -crf 15"
    )
    # The path is made absolute so that ffmpeg cannot take it for an option or a URL.
    command = [get_ffmpeg_exe(), *options.split(), str(path.absolute())]
    ffmpeg = subprocess.Popen(command, stdin=subprocess.PIPE)
    assert ffmpeg.stdin
    with contextlib.suppress(BrokenPipeError), ffmpeg:
        for frame in itertools.chain([first], frames):
            ffmpeg.stdin.write(frame.tobytes())
    if status := ffmpeg.wait():
        raise OSError(f"ffmpeg failed with status {status}")


def write_video(
    recordings: Mapping[str, Recording], painter: Painter, path: Path, fps: float = 20.0
) -> None:
    write = _write_gif if path.suffix.lower() == ".gif" else _write_mp4
    with writing(path) as draft:
        write(_frames(recordings, painter), draft, fps)
