"""Makes the sensors that an environment's options ask for."""

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.measure.sensors import SensorLane, Sensors, Sighting
from trafficgym.core.setup.compiled import CompiledScenario
from trafficgym.core.setup.signals import ticks
from trafficgym.core.signals.state import ClassMeasure, Measure
from trafficgym.envs.options import Options
from trafficgym.envs.sensors.details import CELLS, NEAREST
from trafficgym.scenario.errors import ScenarioError


def add_sensors(compiled: CompiledScenario, options: Options, cells: int, nearest: int) -> None:
    """To every episode, unless the true lane measures are all that is asked for."""
    is_sampled = bool(
        options.penetration < 1 or options.loops or options.sensor_delay or options.failed_detectors
    )
    state, signals = compiled.initial, compiled.initial.signals
    if not (is_sampled or options.sensor_noise or cells or nearest):
        return
    delay, count = ticks(options.sensor_delay, compiled.dt), len(signals.measures)
    frames, width = -(-delay // state.second) + 1, len(CELLS) * cells + len(NEAREST) * nearest
    state.sensors = Sensors(
        penetration=options.penetration,
        has_loops=options.loops,
        delay=delay,
        noise=options.sensor_noise,
        is_sampled=is_sampled,
        cells=cells,
        cell_length=options.cell_length,
        nearest=nearest,
        width=width,
        lanes=_lanes(compiled, options),
        frames=frames,
        read=-1,
        measures=Measure.zeros(frames * count),
        classes=ClassMeasure.zeros(frames * len(signals.classes)),
        details=np.zeros(frames * count * width, np.float32),
        true_measures=Measure.zeros(count),
        true_classes=ClassMeasure.zeros(len(signals.classes)),
        scratch=Sighting.zeros(1),
    )
    state.has_sensors = True


def _lanes(compiled: CompiledScenario, options: Options) -> NDArray[np.void]:
    model = compiled.signal_model
    lanes = SensorLane.table(is_crosswalk=np.array(compiled.map.sensor_lanes) < 0, signal=-1)
    owners = np.repeat(np.arange(len(model.layouts)), model.layouts["movements"])
    lanes["signal"][model.movements["sensor"]] = owners
    lanes["is_crosswalk"][0] = False
    if not isinstance(options.failed_detectors, list | tuple):
        lanes["failure"][~lanes["is_crosswalk"]] = options.failed_detectors
        return lanes
    for id in options.failed_detectors:
        lane = compiled.map.lane_index.get(id)
        if lane is None or not (sensor := compiled.map.model.segments["sensor"][lane]):
            raise ScenarioError(
                f"{compiled.scenario.name}: failed_detectors has {id!r}, expected the id of a lane "
                "that leads into or out of a signal"
            )
        lanes["failure"][sensor] = 1
    return lanes
