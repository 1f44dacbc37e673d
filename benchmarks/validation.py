"""The simulator beside traffic theory. Draws the figure of docs/validation.md, and prints its
numbers.

python -m benchmarks.validation
"""

import math
from typing import Any

import msgspec
import numpy as np

from trafficgym import Builder, Driver, Simulation
from trafficgym.analysis import Corridor, equilibrium, loop_detector, section_detector
from trafficgym.analysis.diagrams import SPEED_COLOURS
from trafficgym.recording import Recording
from trafficgym.scenario.builtin import MOTORWAY, ring
from trafficgym.view.charts import new_figure, save

ALIKE = Driver(speed_spread=0, spread=0)
CRITICAL_GAP = ALIKE.critical_gap
WAVE_HEADWAY = 1.3  # s


def _recorded(sim: Simulation, start: float, seconds: float, period: float = 1.0) -> Recording:
    recording = sim.record(period, start)
    sim.run(start + seconds - sim.time)
    return recording


def ring_flow(density: int, driver: Driver = ALIKE) -> float:
    recording = _recorded(Simulation(ring(vehicles=density, driver=driver)), 300, 300)
    return float(section_detector(recording, interval=300)["flow"][0])


def wave_cells(accel: float) -> tuple[Any, Any]:
    """Measures for each 4 s and 40 m, long after one driver of 45 braked for 2 s."""
    sim = Simulation(
        ring(
            vehicles=45,
            driver=msgspec.structs.replace(ALIKE, accel=accel, decel=1.8, headway=WAVE_HEADWAY),
        )
    )
    sim.run(120)
    sim.stop_vehicle(sim.vehicles().id[0], 2)
    corridor = Corridor(_recorded(sim, 1500, 400))
    borders = np.linspace(0, corridor.length, 26)
    return corridor.cells(borders, 4), borders


def jam_wave(accel: float) -> tuple[float, float]:
    """The deviation of speeds (m/s), and how fast their pattern travels (km/h)."""
    cells, borders = wave_cells(accel)
    speeds = cells["space_mean_speed"]
    modes = np.fft.rfft(np.where(np.isnan(speeds), np.nanmax(speeds), speeds), axis=1)
    waves = 1 + int(np.abs(modes[:, 1:]).mean(axis=0).argmax())
    turning = np.polyfit(4.0 * np.arange(len(modes)), np.unwrap(np.angle(modes[:, waves])), 1)[0]
    return float(np.nanstd(speeds)), float(-3.6 * turning * borders[-1] / (math.tau * waves))


def _crossing(control: str, **options: Any) -> Builder:
    builder = Builder(duration=7200).junction("C", 0, 0, control=control, **options)
    for name, x, y in (("W", -400, 0), ("E", 400, 0), ("S", 0, -400), ("N", 0, 400)):
        builder.junction(name, x, y)
    return (
        builder.road("W", "C", priority=1).road("C", "E", priority=1).road("S", "C").road("C", "N")
    )


def discharge_headways() -> Any:
    """Seconds between the first 20 default drivers to cross the line, over 40 greens of 50 s."""
    sim = Simulation(
        _crossing("signal", green=50).flow(["W-C", "C-E"], 3000, drivers="normal").build(), dt=0.5
    )
    corridor = Corridor(_recorded(sim, 1095, 4400, 0.5), ["W-C", "C-E"])
    line = corridor.lines[0][0]
    at = (corridor.x0 < line) & (line <= corridor.x1)
    times = np.sort(
        corridor.time[at] + 0.5 * (line - corridor.x0[at]) / (corridor.x1 - corridor.x0)[at]
    )
    greens = np.split(times, np.flatnonzero(np.diff(times) > 30) + 1)[1:-1]
    return np.mean([np.diff(green[:21]) for green in greens], axis=0)


def saturation_flow() -> float:
    """Vehicles an hour of green, from the fifth in the queue on."""
    return float(3600 / discharge_headways()[3:].mean())


def minor_capacity(major_flow: float) -> float:
    builder = _crossing("priority").flow(["W-C", "C-E"], major_flow, drivers=ALIKE)
    sim = Simulation(builder.flow(["S-C", "C-N"], 2000, drivers=ALIKE).build())
    return float(loop_detector(_recorded(sim, 300, 6900), "C-N", 50, 6900)["flow"][0])


def theoretical_capacity(major_flow: float, follow_up: float) -> float:
    """Tanner's formula: random arrivals on the major road, which bunch at its least headway."""
    rate, least = max(major_flow, 1e-6) / 3600, 3600 / equilibrium(ALIKE, 13.89)[1].max()
    gaps = rate * (1 - rate * least) * math.exp(-rate * (CRITICAL_GAP - least))
    return 3600 * gaps / (1 - math.exp(-rate * follow_up))


def main() -> None:
    figure, (fundamental, wave, queue, minor) = new_figure(10, 7, 2, 2)
    densities = np.array([3, 8, 14, 20, 26, 32, 40, 50, 65, 80, 100, 120])
    flows, curve = (
        np.array([ring_flow(density) for density in densities]),
        equilibrium(ALIKE, MOTORWAY),
    )
    fundamental.plot(densities, flows, "o", label="simulated ring")
    fundamental.plot(*curve, "k", linewidth=1, label="IDM equilibrium")
    fundamental.set(
        title="Fundamental diagram", xlabel="Density (vehicles/km)", ylabel="Flow (vehicles/h)"
    )
    errors = flows / np.interp(densities, curve[0][::-1], curve[1][::-1]) - 1
    print(f"Ring flows: worst error {np.abs(errors).max():.1%}")

    cells, borders = wave_cells(0.9)
    speeds, measured = cells["space_mean_speed"], jam_wave(0.9)[1]
    # Conservation: a front moves at the difference in flow over the difference in density.
    free, jam = speeds > np.nanquantile(speeds, 0.7), speeds < np.nanquantile(speeds, 0.15)
    flow, density = (
        cells[name][free].mean() - cells[name][jam].mean() for name in ("flow", "density")
    )
    theory = flow / density
    mesh = wave.pcolormesh(
        4 * np.arange(len(speeds) + 1), borders, 3.6 * speeds.T, cmap=SPEED_COLOURS, vmin=0
    )
    figure.colorbar(mesh, ax=wave, label="Speed (km/h)")
    wave.plot([60, 280], [900, 900 + 220 * theory / 3.6], "w--", label="shock-wave theory")
    wave.set(title=f"Jam wave: {measured:.1f} km/h", xlabel="Time (s)", ylabel="Position (m)")
    print(
        f"Jam wave: {measured:.1f} km/h; shock-wave theory gives {theory:.1f}; at a "
        f"= 2 speeds differ by {jam_wave(2.0)[0]:.3f} m/s"
    )

    headways = discharge_headways()
    queue.plot(np.arange(len(headways)) + 2, headways, "o", label="simulated")
    queue.axhspan(
        3600 / 2000, 3600 / 1700, color="0.88", zorder=0, label="1,700 to 2,000 vehicles/h"
    )
    queue.set(
        title="Queue discharge",
        xlabel="Position in the queue",
        ylabel="Headway at the line (s)",
        xticks=range(2, 22, 3),
    )
    print(f"Saturation flow: {saturation_flow():.0f} vehicles/h")

    majors = range(0, 1401, 200)
    capacities, follow_up = [minor_capacity(flow) for flow in majors], 3600 / minor_capacity(0)
    minor.plot(majors, capacities, "o", label="simulated")
    minor.plot(
        majors,
        [theoretical_capacity(flow, follow_up) for flow in majors],
        "k",
        linewidth=1,
        label="Tanner's formula",
    )
    minor.set(
        title="Minor-road capacity",
        xlabel="Major flow (vehicles/h)",
        ylabel="Capacity (vehicles/h)",
        ylim=(0, None),
    )
    print(
        f"Follow-up time {follow_up:.2f} s;",
        [
            (int(f), round(c), round(theoretical_capacity(f, follow_up)))
            for f, c in zip(majors, capacities, strict=True)
        ],
    )
    for axes in (fundamental, queue, minor):
        axes.legend(frameon=False)
    wave.legend(facecolor="0.4", labelcolor="w")
    save(figure, "docs/images/validation.png")


if __name__ == "__main__":
    main()
