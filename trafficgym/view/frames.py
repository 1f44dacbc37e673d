"""Draws one moment of traffic as an RGB array, at true scale."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from trafficgym.core.pedestrians.people import People
from trafficgym.core.setup.compiled import CompiledScenario
from trafficgym.recording import Vehicles
from trafficgym.scenario.departures import counting
from trafficgym.scenario.geometry import Line
from trafficgym.view import roadside
from trafficgym.view import scene as style
from trafficgym.view.raster import Box, Canvas, paint
from trafficgym.view.scene import Scene, speed_colours

Frame = NDArray[np.uint8]
SIZE = (1280, 720)
CLOSE_UP = 150.0  # m across the shorter side, around one junction
SMALLEST = 1.1  # px: half the size below which a vehicle or a road is not allowed to vanish
LARGEST_SIDE = 8192  # px


def _coloured(boxes: NDArray[Any], colours: Any, opacity: float = 1.0) -> NDArray[Any]:
    boxes["red"], boxes["green"], boxes["blue"] = np.transpose(colours)
    boxes["opacity"] = opacity
    return boxes


class Painter:
    """`centre` is a junction's or a signal's id, or a point; `span` is the metres across the
    picture's shorter side. By default a lone junction fills the picture, and otherwise the map."""

    def __init__(
        self,
        compiled: CompiledScenario,
        size: tuple[int, int] = SIZE,
        centre: Any = None,
        span: float | None = None,
        whole: bool = False,
    ) -> None:
        if not all(64 <= side <= LARGEST_SIDE for side in size) or not (
            span is None or 1 <= span <= 1e8
        ):
            raise ValueError(
                f"expected sides of 64 to {LARGEST_SIDE} pixels, and a span of 1 m or more"
            )
        self.scene, self.size = Scene.of(compiled), size
        scene, places = self.scene, {j.id: (j.x, j.y) for j in compiled.scenario.network.junctions}
        if centre is None and len(scene.signals) == 1 and not whole:
            (centre,) = scene.signals
        if isinstance(centre, str):
            if centre not in places and centre not in scene.signals:
                raise ValueError(f"there is no junction or signal {centre!r}")
            centre = scene.signals.get(centre, places.get(centre))
        self.centre = (scene.low + scene.high) / 2 if centre is None else np.asarray(centre, float)
        fit = 0.94 * float(np.min(size / (scene.high - scene.low + 20)))
        self.scale = fit if centre is None and span is None else min(size) / (span or CLOSE_UP)
        self._font = ImageFont.load_default(max(11, size[1] // 42))
        self._arrows, self._arrow_of = self._strokes(scene.arrows, max(0.4 * self.scale, 0.6))
        self.background = self._background()

    def pixels(self, points: Any) -> Any:
        return (points - self.centre) * (self.scale, -self.scale) + np.divide(self.size, 2)

    def _strokes(
        self, lines: Sequence[Line], radius: Any, piece: float = 48.0, fill: float = 1.0
    ) -> tuple[Any, Any]:
        """Boxes at most `piece` pixels long, of which `fill` is drawn; and the line of each."""
        if not len(lines):
            return Box.zeros(0), np.zeros(0, int)
        points = self.pixels(np.concatenate(lines))
        line = np.repeat(np.arange(len(lines)), [len(each) for each in lines])
        starts, ends, margin = points[:-1], points[1:], np.max(radius) + 2
        is_seen = (np.maximum(starts, ends) > -margin) & (
            np.minimum(starts, ends) < np.add(self.size, margin)
        )
        kept = np.flatnonzero((line[1:] == line[:-1]) & is_seen.all(axis=1))
        steps = ends[kept] - starts[kept]
        lengths = np.hypot(*steps.T)
        counts = np.maximum(np.round(lengths / piece), 1).astype(int)
        of = np.repeat(np.arange(len(kept)), counts)
        centres = starts[kept][of] + steps[of] * ((counting(counts) + 0.5) / counts[of])[:, None]
        cos, sin = (steps / np.maximum(lengths, 1e-9)[:, None])[of].T
        boxes = Box.table(
            x=centres[:, 0], y=centres[:, 1], cos=np.where(lengths[of] > 0, cos, 1), sin=sin
        )
        boxes["half_length"] = fill * (lengths / counts)[of] / 2
        boxes["radius"] = np.broadcast_to(radius, len(lines))[line[kept][of]]
        return boxes, line[kept][of]

    def _paint(self, frame: Frame, *layers: NDArray[Any]) -> None:
        for boxes in layers:
            paint(
                Canvas(
                    pixels=frame.reshape(-1), width=self.size[0], height=self.size[1], boxes=boxes
                )
            )

    def _background(self) -> Frame:
        scene, scale = self.scene, self.scale
        frame = np.full((*self.size[::-1], 3), style.GROUND, np.uint8)
        radii = np.maximum([(stroke.width / 2 + 0.2) * scale for stroke in scene.surface], SMALLEST)
        self._paint(
            frame,
            _coloured(
                self._strokes([stroke.line for stroke in scene.surface], radii)[0], style.ASPHALT
            ),
        )
        if scale > 1:
            radius = max(style.MARKING * scale / 2, 0.4)
            for boxes, _ in (
                self._strokes(scene.dividers, radius, 6 * scale, 0.45),
                self._strokes(scene.edges, radius),
                self._strokes(scene.stripes, roadside.STRIPE * scale / 2),
            ):
                self._paint(frame, _coloured(boxes, style.PAINT, 0.9))
            self._paint(frame, _coloured(self._strokes(scene.stops, 2 * radius)[0], style.STOP))
        image = Image.fromarray(frame)
        self._draw_key(ImageDraw.Draw(image))
        return np.array(image)

    def _draw_key(self, draw: ImageDraw.ImageDraw) -> None:
        """A scale bar, and what the colours of vehicles and people mean."""
        (width, height), unit = self.size, max(11, self.size[1] // 42)
        roughly = width / 8 / self.scale
        metres = max(
            step * 10 ** math.floor(math.log10(roughly))
            for step in (1, 2, 5)
            if step * 10 ** math.floor(math.log10(roughly)) <= roughly
        )
        y = height - unit
        draw.line([(unit, y), (unit + metres * self.scale, y)], style.INK, 2)
        draw.text((unit, y - 4), f"{metres:g} m", style.INK, self._font, "ld")
        left, length = width - 9 * unit, 8 * unit
        for x, colour in enumerate(speed_colours(np.linspace(0, 1, length)).astype(int).tolist()):
            draw.line([(left + x, y - 2), (left + x, y + 3)], tuple(colour))
        draw.text((left, y - 4), "0", style.INK, self._font, "ld")
        draw.text(
            (left + length, y - 4),
            f"{self.scene.top_speed * 3.6:.0f} km/h",
            style.INK,
            self._font,
            "rd",
        )
        for row, name in enumerate(("waiting", "crossing") if self.scene.crosswalks else ()):
            middle = y - (3.7 - 1.3 * row) * unit
            draw.ellipse(
                [left, middle - unit / 3, left + unit / 1.5, middle + unit / 3], style.PEOPLE[row]
            )
            draw.text((left + unit, middle), name, style.INK, self._font, "lm")

    def _dots(self, people: People) -> NDArray[Any]:
        x, y = self.pixels(roadside.places(people, self.scene.crosswalks)).T
        dots = Box.table(x=x, y=y, cos=1, radius=max(roadside.PERSON * self.scale, 1.5 * SMALLEST))
        return _coloured(dots, np.where(people.is_waiting[:, None], *style.PEOPLE))

    def draw(
        self,
        cars: Vehicles,
        colours: NDArray[np.uint8],
        label: str,
        people: People | None = None,
        chain: Any = None,
    ) -> Frame:
        """`chain` lists indices into `cars`, each of which waits for the next, round a ring."""
        frame = self.background.copy()
        cos, sin = np.cos(cars.heading), np.sin(cars.heading)
        middles = np.column_stack([cars.x - cos * cars.length / 2, cars.y - sin * cars.length / 2])
        centres = self.pixels(middles)
        rounding = min(0.45, cars.width.min(initial=1) / 2) * self.scale
        bodies = Box.table(x=centres[:, 0], y=centres[:, 1], cos=cos, sin=-sin, radius=rounding)
        bodies["half_length"] = np.maximum(cars.length * self.scale / 2, SMALLEST) - rounding
        bodies["half_width"] = np.maximum(cars.width * self.scale / 2, SMALLEST) - rounding
        lights = np.array(style.LIGHTS)[colours[self.scene.links[self._arrow_of]]]
        self._paint(
            frame,
            _coloured(self._arrows, lights),
            _coloured(bodies, speed_colours(cars.speed / self.scene.top_speed)),
        )
        if people is not None and len(people.number):
            self._paint(frame, self._dots(people))
        if chain is not None and len(chain):
            ring = self._strokes([middles[[*chain, chain[0]]]], max(0.25 * self.scale, 1.0))[0]
            self._paint(frame, _coloured(ring, (255, 225, 0)))
        strip = Image.fromarray(frame[: self.size[1] // 12])
        ImageDraw.Draw(strip).text(
            (10, 6), label, style.INK, self._font, stroke_width=2, stroke_fill=style.GROUND
        )
        frame[: self.size[1] // 12] = np.asarray(strip)
        return frame


def clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"
