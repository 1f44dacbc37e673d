"""Paints rounded boxes with smooth edges. Everything on the map is drawn as these."""

import math

from trafficgym.jit import Bytes, Row, Struct, Table, entry, kernel


class Box(Row):
    """In pixels. The shape is all that lies within `radius` of the rectangle."""

    x: float
    y: float
    cos: float
    sin: float
    half_length: float
    half_width: float
    radius: float
    red: float
    green: float
    blue: float
    opacity: float


class Canvas(Struct):
    pixels: Bytes  # rows of RGB
    width: int
    height: int
    boxes: Table[Box]


@kernel
def _blend(canvas: Canvas, at: int, value: float, cover: float) -> None:
    canvas.pixels[at] = int(canvas.pixels[at] + (value - canvas.pixels[at]) * cover + 0.5)


@kernel
def _span(centre: float, reach: float, size: int) -> tuple[int, int]:
    return int(min(max(centre - reach, 0.0), size)), int(min(max(centre + reach + 1.0, 0.0), size))


@entry
def paint(canvas: Canvas) -> None:
    for i in range(len(canvas.boxes)):
        box = canvas.boxes[i]
        cos, sin, edge = abs(box.cos), abs(box.sin), box.radius + 1.0
        left, right = _span(
            box.x, box.half_length * cos + box.half_width * sin + edge, canvas.width
        )
        top, bottom = _span(
            box.y, box.half_length * sin + box.half_width * cos + edge, canvas.height
        )
        for y in range(top, bottom):
            for x in range(left, right):
                dx, dy = x + 0.5 - box.x, y + 0.5 - box.y
                along = abs(dx * box.cos + dy * box.sin) - box.half_length
                across = abs(dy * box.cos - dx * box.sin) - box.half_width
                outside = math.sqrt(max(along, 0.0) ** 2 + max(across, 0.0) ** 2)
                distance = outside + min(max(along, across), 0.0) - box.radius
                cover = min(0.5 - distance, 1.0) * box.opacity
                if cover > 0.0:
                    at = 3 * (y * canvas.width + x)
                    _blend(canvas, at, box.red, cover)
                    _blend(canvas, at + 1, box.green, cover)
                    _blend(canvas, at + 2, box.blue, cover)
