"""An environment's `render`: frames, and for `human` a window, where there is a display."""

from typing import Any

import numpy as np

from trafficgym.core.setup.compiled import CompiledScenario
from trafficgym.recording import Vehicles, in_order, parked_now, samples_now
from trafficgym.simulation import Traffic
from trafficgym.view.frames import CLOSE_UP, SIZE, Frame, Painter, clock


def _chain(traffic: Traffic, cars: Vehicles) -> list[int]:
    """The vehicles of a gridlock's ring, if they are still there."""
    gridlock = traffic.gridlock()
    if gridlock is None or not np.isin(gridlock.vehicles, cars.id).all():
        return []
    index = {id: i for i, id in enumerate(cars.id.tolist())}
    return [index[id] for id in gridlock.vehicles]


def painter_for(
    traffic: Traffic, size: tuple[int, int] = SIZE, centre: Any = None, span: float | None = None
) -> Painter:
    """Unless told where to look, it looks at the gridlock if there is one."""
    cars = traffic.vehicles()
    if centre is None and (chain := _chain(traffic, cars)):
        points = np.column_stack([cars.x[chain], cars.y[chain]])
        centre = (points.min(0) + points.max(0)) / 2
        span = span or 1.2 * float(np.ptp(points, axis=0).max()) + CLOSE_UP / 2
    return Painter(traffic.episode.compiled, size, centre, span)


def picture(traffic: Traffic, painter: Painter | None = None, label: str = "") -> Frame:
    """The traffic as it is now."""
    episode, gridlock = traffic.episode, traffic.gridlock()
    cars = in_order(episode, samples_now(episode), parked_now(episode))
    label, chain = f"{label}  {clock(traffic.time)}".strip(), _chain(traffic, cars)
    if gridlock and chain:
        label += (
            f"  gridlocked since {clock(gridlock.since)}: along the "
            "yellow line, each waits for the next"
        )
    return (painter or painter_for(traffic)).draw(
        cars, episode.state.signals.colours, label, traffic.pedestrians(), chain
    )


class Screen:
    def __init__(self) -> None:
        self._painters: dict[CompiledScenario, Painter] = {}
        self._image: Any = None

    def render(self, traffic: Traffic, mode: str) -> Frame | None:
        compiled = traffic.episode.compiled
        if compiled not in self._painters:
            self._painters[compiled] = Painter(compiled)
        frame = picture(traffic, self._painters[compiled])
        if mode == "rgb_array":
            return frame
        self._show(frame)
        return None

    def _show(self, frame: Frame) -> None:
        from matplotlib import pyplot

        if self._image is None:
            figure = pyplot.figure("trafficgym", (frame.shape[1] / 100, frame.shape[0] / 100), 100)
            self._image = figure.figimage(frame)
        self._image.set_data(frame)
        if self._image.figure.canvas.required_interactive_framework:  # else there is no display
            pyplot.pause(0.05)

    def close(self) -> None:
        if self._image is not None:
            from matplotlib import pyplot

            pyplot.close(self._image.figure)
