"""What all the adapters offer besides stepping."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.episode import Episode
from trafficgym.core.setup.compiled import check_snapshot
from trafficgym.envs.batch import Batch
from trafficgym.envs.spaces.layout import Shape
from trafficgym.scenario.scenario import Scenario
from trafficgym.simulation import Traffic

RENDER_MODES = ["human", "rgb_array"]
RENDER_FPS = 10


@dataclass(frozen=True)
class EnvSnapshot:
    settings: dict[str, object]
    episodes: list[Episode]
    arrays: dict[str, NDArray[Any]]
    envs: list[tuple[NDArray[Any], int]]
    observations: NDArray[np.float32]
    readings: list[Any]  # of users' functions
    rngs: list[Any]
    is_ready: bool


class Adapter:
    batch: Batch
    render_mode: str | None
    _screen: Any = None

    def _set_render_mode(self, render_mode: str | None) -> None:
        if render_mode not in (None, *RENDER_MODES):
            raise ValueError(f"render_mode is {render_mode!r}, expected one of {RENDER_MODES}")
        if render_mode and self.batch.options.backend != "trafficgym":
            raise ValueError("only trafficgym's own simulator can be rendered")
        self.render_mode = render_mode

    @property
    def scenario(self) -> Scenario:
        return self.batch.episodes[0].compiled.scenario

    @property
    def signal_ids(self) -> list[str]:
        """The signals that agents control, in the order of the actions."""
        return [view.id for view in self.batch.definitions[0].views]

    @property
    def signal_graph(self) -> dict[str, tuple[str, ...]]:
        return self.batch.definitions[0].graph

    @property
    def layout(self) -> Shape | None:
        """The padded observation, where all agents share one."""
        return self.batch.shape

    def phases(self, signal: str) -> tuple[str, ...]:
        """The state that each of a signal's green phases shows."""
        return {view.id: view.greens for view in self.batch.episodes[0].compiled.signals}[signal]

    def traffic(self, env: int = 0) -> Traffic:
        """Vehicles, metrics and incidents of a running episode."""
        self._own_engine("traffic()")
        return Traffic(self.batch.episodes[env])

    def _own_engine(self, what: str) -> None:
        if self.batch.options.backend != "trafficgym":
            raise ValueError(f"{what} needs trafficgym's own simulator")

    def snapshot(self) -> EnvSnapshot:
        self._own_engine("snapshot()")
        batch = self.batch
        arrays = {
            name: value.copy() for name, value in batch.arrays.parts().items() if name != "envs"
        }
        envs = [(env.signal_rewards[:].copy(), env.end) for env in batch.arrays.envs]
        return EnvSnapshot(
            self._settings(),
            [episode.copy() for episode in batch.episodes],
            arrays,
            envs,
            batch.observations.copy(),
            [function.values for function in (batch.observe, batch.reward) if function],
            copy.deepcopy(batch.rngs),
            batch.is_ready,
        )

    def _settings(self) -> dict[str, object]:
        return self.batch.settings | {"max_cycles": getattr(self, "max_cycles", None)}

    def restore(self, snapshot: EnvSnapshot) -> None:
        self._own_engine("restore()")
        if not isinstance(snapshot, EnvSnapshot):
            raise ValueError(f"expected an environment's snapshot, not {type(snapshot).__name__}")
        check_snapshot(self._settings(), snapshot.settings)
        batch = self.batch
        batch.is_ready = False
        for e, (earned, end) in enumerate(snapshot.envs):
            batch.episodes[e].assign(snapshot.episodes[e])
            batch.arrays.envs[e].signal_rewards[:], batch.arrays.envs[e].end = earned, end
        for name, value in snapshot.arrays.items():
            getattr(batch.arrays, name)[:] = value
        batch.observations[:] = snapshot.observations
        functions = filter(None, (batch.observe, batch.reward))
        for function, values in zip(functions, snapshot.readings, strict=True):
            function.values = values
        batch.rngs, batch.is_ready = copy.deepcopy(snapshot.rngs), snapshot.is_ready

    def _frame(self, env: int = 0) -> NDArray[np.uint8] | None:
        if self.render_mode is None:
            return None
        from trafficgym.view.screen import Screen

        self._screen = self._screen or Screen()
        return self._screen.render(self.traffic(env), self.render_mode)

    def _close(self) -> None:
        if self._screen is not None:
            self._screen.close()
        self._screen = None
        if hasattr(self, "batch"):  # Gymnasium closes even one whose arguments were refused
            self.batch.close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_screen": None}
