"""A batch of one, whose traffic runs in another simulator."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trafficgym.control.classical import decide
from trafficgym.core.measure.metrics import Metrics
from trafficgym.core.setup.compiled import UNVARIED
from trafficgym.core.signals.timing import update_signals
from trafficgym.core.state import State
from trafficgym.envs.arrays import Status
from trafficgym.envs.backends.cityflow import CityFlow
from trafficgym.envs.backends.simulator import OtherSimulator
from trafficgym.envs.backends.sumo import Sumo
from trafficgym.envs.backends.tracker import VehicleTracker
from trafficgym.envs.batch import Batch
from trafficgym.envs.exchange import exchange
from trafficgym.envs.options import Options
from trafficgym.envs.sensors.step import decide_by_sensors, exchange_by_sensors
from trafficgym.envs.step import HAS_ENDED
from trafficgym.formats import Source

SIMULATORS = ("sumo", "cityflow")


class OtherSimulatorBatch(Batch):
    tracker: VehicleTracker
    _is_open = False

    def __init__(
        self,
        scenario: Source | Sequence[Source],
        num_envs: int,
        options: Options,
        shared: bool,
        controller: str | None,
    ) -> None:
        if options.backend not in SIMULATORS:
            raise ValueError(
                f"unknown backend {options.backend!r}, expected trafficgym, sumo or cityflow"
            )
        if num_envs != 1 or options.variation != UNVARIED:
            raise ValueError(
                f"the {options.backend} backend runs one environment, with no jitter and no varied "
                "demand or drivers"
            )
        super().__init__(scenario, 1, options, shared, controller=controller)

    def _restart(self, e: int, seed: int) -> None:
        super()._restart(e, seed)
        self.close()
        self.tracker = VehicleTracker(self.episodes[0], self._simulator(seed))
        self._is_open = True

    def _simulator(self, seed: int) -> OtherSimulator:
        compiled = self.episodes[0].compiled
        if self.options.backend == "sumo":
            return Sumo(compiled, seed, self.definitions[0].end * compiled.dt)
        if "cityflow" not in compiled.scenario.files:
            raise ValueError(
                "the cityflow backend needs a scenario loaded from cityflow files, unchanged"
            )
        if compiled.scenario.begin:
            raise ValueError("the cityflow backend needs a window that begins at 0 s")
        return CityFlow(compiled, seed)

    def _warm_up(self, envs: Any) -> None:
        definition, episode = self.definitions[0], self.episodes[0]
        if definition.start:
            while episode.state.signals.tick < definition.start:
                self._run_a_second(episode.state)
            self.tracker.begin_measuring()
            signals = episode.state.signals
            for signal in definition.controlled:  # its own logic may have been in charge
                self.tracker.simulator.read_colours(signals, signal)
            definition.hand_over(episode)

    def _run(self, begins: bool) -> int:
        env, arrays = self.arrays.envs[0], self.arrays
        signals, is_reset = env.signals, arrays.status[0] == Status.RESET
        if begins:
            self._reject()
        swap = exchange_by_sensors if self.has_sensors else exchange
        if begins:
            swap(arrays, 0, Status.STARTING)
        while not is_reset and signals.tick < env.until:
            self._run_a_second(env.state)
        self.tracker.measure()
        swap(arrays, 0, Status.RESET if is_reset else Status.RUNNING)
        arrays.status[0], arrays.is_over[0] = Status.IDLE, signals.tick >= env.end
        return HAS_ENDED * int(arrays.is_over[0])

    def _run_a_second(self, state: State) -> None:
        signals = state.signals
        decides = signals.tick >= signals.next_decision
        if decides or (self.has_sensors and state.sensors.is_sampled):
            self.tracker.measure()
        if decides:
            decide_by_sensors(state) if self.has_sensors else decide(signals)
        update_signals(signals)
        for signal in np.flatnonzero(signals.states["has_changed"]).tolist():
            self.tracker.simulator.show(signals, signal)
        signals.states["has_changed"] = False
        self.tracker.step()
        self.tracker.simulator.look_at_signals(signals)

    def metrics(self, e: int) -> Metrics:
        return self.tracker.metrics()

    def longest_waits(self, e: int) -> dict[str, float]:
        return self.tracker.longest_waits()

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self.tracker.simulator.close()
