"""What all the adapters offer besides stepping."""

import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.episode import Episode
from trafficgym.core.setup.compiled import check_snapshot
from trafficgym.envs.batch import Batch
from trafficgym.envs.spaces.layout import Shape
from trafficgym.envs.spaces.user_functions import UserFunction
from trafficgym.scenario.errors import is_whole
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
    env: int | None = None  # the one environment that it is of, if not all
    advice: dict[Any, Any] = field(default_factory=dict)  # the memories behind `actions_of`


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

    @property
    def reward_dim(self) -> int:
        return self.batch.reward_space.shape[0]

    @property
    def reward_space(self) -> Any:
        """Of one agent, where rewards are vectors."""
        return self.batch.reward_space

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

    def _index(self, env: Any) -> int:
        if not is_whole(env) or not 0 <= env < self.batch.num_envs:
            raise ValueError(f"env is {env!r}, expected 0 to {self.batch.num_envs - 1}")
        return int(env)

    def snapshot(self) -> EnvSnapshot:
        return self._snapshot(None)

    def _snapshot(self, env: int | None) -> EnvSnapshot:
        self._own_engine("snapshot()")
        batch = self.batch
        envs = range(batch.num_envs) if env is None else [env]

        def part(values: Any) -> Any:
            return copy.copy(values if env is None else self._by_env(values)[env])

        return EnvSnapshot(
            self._settings(),
            [batch.episodes[e].copy() for e in envs],
            {name: part(value) for name, value in batch.arrays.parts().items() if name != "envs"},
            [
                (batch.arrays.envs[e].signal_rewards[:].copy(), batch.arrays.envs[e].end)
                for e in envs
            ],
            part(batch.observations),
            [tuple(map(part, function.values)) for function in self._functions()],
            [copy.deepcopy(batch.rngs[e]) for e in envs],
            batch.is_ready,
            env,
        )

    def _by_env(self, values: NDArray[Any]) -> NDArray[Any]:
        """A view with a row for each environment, which must all have one scenario."""
        return values.reshape(self.batch.num_envs, values.size // self.batch.num_envs)

    def _functions(self) -> list[UserFunction]:
        return [function for function in (self.batch.observe, self.batch.reward) if function]

    def _settings(self) -> dict[str, object]:
        return self.batch.settings | {"max_cycles": getattr(self, "max_cycles", None)}

    def restore(self, snapshot: EnvSnapshot) -> Any:
        self._restore(snapshot, None)

    def _restore(self, snapshot: EnvSnapshot, into: Any) -> list[int]:
        """Returns the environments that it has gone into."""
        self._own_engine("restore()")
        batch, envs = self.batch, self._targets(snapshot, into)
        is_of_all = snapshot.env is None

        def put(values: Any, saved: Any) -> Any:
            if is_of_all:
                values[:] = saved
            else:
                self._by_env(values)[envs] = saved
            return values

        if not is_of_all and not batch.is_ready:
            batch.reset(envs, [None] * len(envs))
        batch.is_ready = False
        for e in envs:
            i, env = e if is_of_all else 0, batch.arrays.envs[e]
            batch.episodes[e].assign(snapshot.episodes[i])
            env.signal_rewards[:], env.end = snapshot.envs[i]
            if snapshot.env in (None, e):  # another environment goes on to episodes of its own
                batch.rngs[e] = copy.deepcopy(snapshot.rngs[i])
        for name, saved in snapshot.arrays.items():
            put(getattr(batch.arrays, name), saved)
        put(batch.observations, snapshot.observations)
        for function, values in zip(self._functions(), snapshot.readings, strict=True):
            function.values = (
                values if is_of_all else tuple(map(put, map(np.copy, function.values), values))
            )
        batch.is_ready = snapshot.is_ready
        return envs

    def _targets(self, snapshot: EnvSnapshot, into: Any) -> list[int]:
        if not isinstance(snapshot, EnvSnapshot):
            raise ValueError(f"expected an environment's snapshot, not {type(snapshot).__name__}")
        if snapshot.env is None:
            if into is not None:
                raise ValueError("this snapshot is of all environments; snapshot(i) is of one")
            check_snapshot(self._settings(), snapshot.settings)
            return list(range(self.batch.num_envs))
        check_snapshot(self._settings(), snapshot.settings | {"num_envs": self.batch.num_envs})
        listed = [snapshot.env] if into is None else into if np.ndim(into) else [into]
        return list(dict.fromkeys(map(self._index, listed)))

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
