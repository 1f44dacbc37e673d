"""The standard diagrams of traffic flow. Each returns a Matplotlib figure."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from trafficgym.analysis.detectors import Corridor, Roads
from trafficgym.core.signals.colours import must_stop
from trafficgym.recording import Recording
from trafficgym.scenario.drivers import Driver
from trafficgym.view.charts import COLOURS, new_figure
from trafficgym.view.scene import LIGHTS, SPEEDS

SPEED_COLOURS = LinearSegmentedColormap.from_list("speed", np.divide(SPEEDS, 255))


def equilibrium(driver: Driver, limit: float) -> tuple[Any, Any]:
    """IDM's steady states for one lane: densities (vehicles a km) and flows (vehicles an hour)."""
    top = min(driver.max_speed, driver.speed_factor * limit) - driver.dawdle
    speeds = top * (1 - np.linspace(1, 1e-3, 400) ** 3)
    spacing = driver.length + (driver.min_gap + speeds * driver.headway) / np.sqrt(
        1 - (speeds / top) ** 4
    )
    return 1000 / spacing, 3600 * speeds / spacing


def _limit(corridor: Corridor) -> float:
    roads = corridor.recording.scenario.network.roads
    return max(lane.speed for road in corridor.path for lane in roads[road].lanes)


def _borders(corridor: Corridor, section: float) -> Any:
    if not 0 < section < np.inf:
        raise ValueError(f"section is {section}, expected some metres above 0")
    return np.linspace(
        0, corridor.length, min(max(1, round(corridor.length / section)), 10_000) + 1
    )


def fundamental(
    recordings: Recording | Sequence[Recording],
    route: Roads = None,
    section: float = 200.0,
    interval: float = 60.0,
) -> Figure:
    """Flow and speed against density, per lane, beside the commonest driver's equilibrium."""
    figure, (flow, speed) = new_figure(8, 3.4, columns=2)
    for recording in [recordings] if isinstance(recordings, Recording) else recordings:
        corridor = Corridor(recording, route)
        cells = corridor.cells(_borders(corridor, section), interval)
        density = cells["density"] / cells["lanes"]
        dots = flow.scatter(
            density, cells["flow"] / cells["lanes"], 7, COLOURS[0], alpha=0.4, linewidths=0
        )
        speed.scatter(
            density, 3.6 * cells["space_mean_speed"], 7, COLOURS[0], alpha=0.4, linewidths=0
        )
    commonest = np.bincount(recording.episode.schedule.departures.driver, minlength=1).argmax()
    densities, flows = equilibrium(recording.scenario.demand.drivers[commonest], _limit(corridor))
    (curve,) = flow.plot(densities, flows, color="black", linewidth=1.2)
    speed.plot(densities, flows / densities, color="black", linewidth=1.2)
    for axes, label in ((flow, "Flow (vehicles/h/lane)"), (speed, "Space-mean speed (km/h)")):
        axes.set(xlabel="Density (vehicles/km/lane)", ylabel=label, xlim=(0, None), ylim=(0, None))
    speed.legend(
        [dots, curve],
        [f"{section:g} m by {interval:g} s", "IDM equilibrium"],
        frameon=False,
        markerscale=2,
    )
    return figure


def _time_axes(corridor: Corridor) -> tuple[Figure, Any]:
    figure, (axes,) = new_figure(8, 4)
    times = corridor.recording.times
    axes.set(
        xlabel="Time (s)", ylabel="Distance (m)", xlim=times[[0, -1]], ylim=(0, corridor.length)
    )
    return figure, axes


def time_space(recording: Recording, route: Roads = None) -> Figure:
    """Trajectories along a route, with a band for each signal on it."""
    corridor = Corridor(recording, route)
    figure, axes = _time_axes(corridor)
    pieces = np.stack(
        [corridor.time, corridor.x0, corridor.time + corridor.period, corridor.x1], 1
    ).reshape(-1, 2, 2)
    scale = Normalize(0, 3.6 * _limit(corridor))
    lines = LineCollection(
        list(pieces),
        array=3.6 * corridor.speed,
        cmap=SPEED_COLOURS,
        norm=scale,
        linewidths=0.5,
        rasterized=True,
    )
    figure.colorbar(axes.add_collection(lines), label="Speed (km/h)")
    times, colours = recording.times, recording.colours
    for position, link in corridor.lines:
        own: Any = colours[1:, link]
        shown = np.where(must_stop(own), own, len(LIGHTS) - 1)
        axes.hlines(
            np.full(len(shown), position),
            times[:-1],
            times[1:],
            np.divide(LIGHTS, 255)[shown],
            linewidth=3.5,
            antialiased=False,
        )
    return figure


def speed_map(
    recording: Recording, route: Roads = None, section: float = 25.0, interval: float = 5.0
) -> Figure:
    """Space-mean speed over time and distance. Cells that nobody entered are blank."""
    corridor = Corridor(recording, route)
    figure, axes = _time_axes(corridor)
    borders = _borders(corridor, section)
    cells = corridor.cells(borders, interval)
    speeds, top = 3.6 * cells["space_mean_speed"].T, 3.6 * _limit(corridor)
    figure.colorbar(
        axes.pcolormesh(
            cells["edges"], borders, speeds, cmap=SPEED_COLOURS, vmin=0, vmax=top, rasterized=True
        ),
        label="Speed (km/h)",
    )
    return figure
