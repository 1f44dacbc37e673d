"""A batch of one, whose traffic runs in another simulator."""

from collections.abc import Sequence

import numpy as np

from trafficgym.control.classical import decide_alone
from trafficgym.core.measure.metrics import Metrics
from trafficgym.core.setup.compiled import UNVARIED
from trafficgym.core.signals.timing import next_decision, tick_lights
from trafficgym.envs.arrays import IDLE, RESET, RUNNING, STARTING
from trafficgym.envs.backends.cityflow import CityFlow
from trafficgym.envs.backends.sumo import Sumo
from trafficgym.envs.backends.tracker import Census
from trafficgym.envs.batch import Batch
from trafficgym.envs.options import Options
from trafficgym.envs.step import HAS_ENDED, exchange
from trafficgym.formats import Source

PEERS = {"sumo": Sumo, "cityflow": CityFlow}


class PeerBatch(Batch):
    census: Census
    _is_open = False

    def __init__(
        self,
        scenario: Source | Sequence[Source],
        num_envs: int,
        options: Options,
        shared: bool,
        controller: str | None,
    ) -> None:
        if options.backend not in PEERS:
            raise ValueError(
                f"unknown backend {options.backend!r}, expected trafficgym, sumo or cityflow"
            )
        if num_envs != 1 or options.variation != UNVARIED:
            raise ValueError(
                f"the {options.backend} backend runs one environment, on the files as they are"
            )
        super().__init__(scenario, 1, options, shared, controller=controller)

    def _restart(self, e: int, seed: int) -> None:
        super()._restart(e, seed)
        self.close()
        setup, backend = self.worlds[0].setup, self.options.backend
        if backend not in setup.scenario.files:
            raise ValueError(
                f"the {backend} backend needs a scenario loaded from {backend} files, unchanged"
            )
        self.census, self._is_open = Census(self.worlds[0], PEERS[backend](setup, seed)), True

    def _run(self, begins: bool) -> int:
        env, arrays = self.arrays.envs[0], self.arrays
        panel, is_reset = env.panel, arrays.status[0] == RESET
        if begins:
            self._reject()
        if not is_reset:
            exchange(arrays, 0, STARTING)
            until = min(next_decision(panel.wiring.decision, panel.tick), env.end)
            while panel.tick < until:
                if panel.tick >= panel.next_decision:
                    self.census.measure()
                    decide_alone(panel)
                tick_lights(panel)
                for signal in np.flatnonzero(panel.lights["has_changed"]).tolist():
                    self.census.peer.show(panel, signal)
                panel.lights["has_changed"] = False
                self.census.step()
        self.census.measure()
        exchange(arrays, 0, RESET if is_reset else RUNNING)
        arrays.status[0], arrays.is_over[0] = IDLE, panel.tick >= env.end
        return HAS_ENDED * int(arrays.is_over[0])

    def metrics(self, e: int) -> Metrics:
        return self.census.metrics()

    def longest_waits(self, e: int) -> dict[str, float]:
        return self.census.longest_waits()

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self.census.peer.close()
