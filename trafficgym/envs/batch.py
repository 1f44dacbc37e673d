"""Any number of environments, stepped by one compiled call. Every adapter is a view of this."""

import functools
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from trafficgym.core.episode import INTERRUPTED, Episode, checked_seed
from trafficgym.core.measure.metrics import Metrics, longest_waits, metrics_of
from trafficgym.core.parallel.workers import checked_count, for_each, pool, with_workers
from trafficgym.core.signals.timing import decision_tick
from trafficgym.core.state import Need
from trafficgym.envs.arrays import BatchArrays, Env, SignalReward, Status
from trafficgym.envs.definition import EnvDefinition
from trafficgym.envs.options import SENSORS, Options
from trafficgym.envs.sensors.step import prepare_sensors, show_as_controllers_see
from trafficgym.envs.spaces.given_actions import as_indices, as_ticks
from trafficgym.envs.spaces.layout import Shape
from trafficgym.envs.spaces.observations import cells_in, features_of, readings_of
from trafficgym.envs.spaces.readings import Function
from trafficgym.envs.spaces.rewards import mix_rewards
from trafficgym.envs.spaces.user_functions import UserFunction, identity_of
from trafficgym.envs.step import BAD_ACTION, HAS_ENDED, HAS_NEEDS, step_envs
from trafficgym.formats import Source, load
from trafficgym.jit import Structs

Array = NDArray[Any]
MOST_ENVS = 100_000
_IN_SNAPSHOTS = (*SENSORS, "cell_length", "nearest", "warmup", "neighbour_share")
CHUNKS = 4  # for each thread, so that one that finishes early takes over some work


def draw_seed(rng: np.random.Generator | None) -> int:
    rng = rng or np.random.default_rng()
    return int(rng.integers(2**62, 2**63))  # never a seed that someone would type


class Batch:
    """A *slot* is one agent of one environment. `arrays` holds the last step's results, and is
    written over by the next: adapters hand out copies.

    With several scenarios, the environments take them in turn. `shared` pads every slot to one
    layout and one action space. With a classical `controller`, there are no agents.
    """

    def __init__(
        self,
        scenario: Source | Sequence[Source],
        num_envs: int,
        options: Options,
        shared: bool = False,
        threads: int = 1,
        controller: str | None = None,
    ) -> None:
        num_envs = checked_count("num_envs", num_envs, MOST_ENVS)
        threads = checked_count("threads", threads)
        sources = list(scenario) if isinstance(scenario, list | tuple) else [scenario]
        if not 1 <= len(sources) <= (num_envs if shared else 1):
            raise ValueError("expected one scenario; sb3_vec_env takes several, up to num_envs")
        self.options, self.num_envs, self.threads = options, num_envs, threads
        kinds = [EnvDefinition(load(source), options, controller) for source in sources]  # type: ignore[arg-type]
        self.definitions = [kinds[e % len(kinds)] for e in range(num_envs)]
        mix, function = options.reward_mix, options.observation_function
        mix.check_signals(
            [view.id for definition in kinds for view in definition.compiled.signals],
            [each.compiled.signals[signal].id for each in kinds for signal in each.rewarded],
        )
        self.reward_dim, self._is_mixed = mix.size, not mix.is_plain
        features = () if function else features_of(options.observation, options.cells)  # type: ignore[arg-type]
        self._readings = readings_of(options.nearest, cells_in(features))
        self.observe = self._function([function] if function else [], "observation")
        self.reward = self._function(mix.functions, "reward")
        views = [view for definition in kinds for view in definition.views]
        if options.padding and views and not shared:
            raise ValueError("padding is only for environments whose agents share one layout")
        is_laid_out = shared and views and not self.observe
        self.shape = Shape.of(features, views, options.padding) if is_laid_out else None
        shapes = [function.shape if function else None for function in (self.observe, self.reward)]
        for definition in kinds:
            definition.lay_out(features, self.shape, self._readings, *shapes)
        self.has_sensors = kinds[0].compiled.initial.has_sensors
        self.episodes = [Episode(definition.compiled) for definition in self.definitions]
        # None until it is seeded, so that copies of an unseeded batch each draw their own episodes.
        self.rngs: list[np.random.Generator | None] = [None] * num_envs
        self.first_slot = np.cumsum(
            [0, *(len(definition.agents) for definition in self.definitions)]
        )
        self.slots = int(self.first_slot[-1])
        self.own_choices = np.array(
            [n for definition in self.definitions for n in definition.choices], int
        )
        self.is_continuous = options.action == "continuous"
        self.arrays = self._allocate(shared)
        self.observations: Array = self.arrays.observations
        self.is_ready = False
        self.is_padded = bool((self.own_choices < self.arrays.choices).any())
        self._observed: tuple[int, ...] | None = None  # the shape of one slot's observation
        self._functions = identity_of(function), [*mix.names, *map(identity_of, mix.functions)]
        if self.observe:  # its result gives the size of the space
            self.reset(range(num_envs), [0] * num_envs)
            self.is_ready, self.rngs = False, [None] * num_envs

    def _function(self, functions: list[Function], role: str) -> UserFunction | None:
        views = [
            [
                definition.compiled.signals[i]
                for i in (definition.rewarded if role == "reward" else definition.agents)
            ]
            for definition in (self.definitions if functions else ())
        ]
        if not any(views):
            return None
        shape = Shape.of(
            self._readings, [view for own in views for view in own], self.options.padding
        )
        return UserFunction(functions, role, shape, [[view.id for view in own] for own in views])

    @functools.cached_property
    def settings(self) -> dict[str, object]:
        """All that a snapshot must share with the batch that it is restored into."""
        options, kinds = self.options, list(dict.fromkeys(self.definitions))
        by_kind = [
            definition.compiled.settings
            | {
                "signals": definition.agents,
                "duration": definition.end,
                "action": (options.action, definition.task.holds.tolist()),
                "observation": (self._functions[0], definition.layout.labels),
                "reward": (self._functions[1], definition.task.weights.tolist()),
                "form of reward": (self._is_mixed, self.reward_dim),
                "starvation": options.starvation,
            }
            for definition in kinds
        ]
        return (
            {name: [each[name] for each in by_kind] for name in by_kind[0]}
            | {"num_envs": self.num_envs, "shared": self.is_padded}
            | {name: getattr(options, name) for name in _IN_SNAPSHOTS}
        )

    def _allocate(self, shared: bool) -> BatchArrays:
        tasks = [definition.task for definition in self.definitions]
        observed = np.cumsum([0, *(len(task.observation.template) for task in tasks)])
        read = np.cumsum([0, *(len(task.readings.template) for task in tasks)])
        reward_read = np.cumsum([0, *(len(task.reward_readings.template) for task in tasks)])
        rewarded = np.cumsum([0, *(len(task.rewarded) for task in tasks)])
        envs = [
            Env(
                task=task,
                state=episode.state,
                signals=episode.state.signals,
                signal_rewards=SignalReward.zeros(
                    len(episode.compiled.signals) * len(task.rewards)
                ),
                first_slot=self.first_slot[e],
                first_observation=observed[e],
                first_reading=read[e],
                first_reward_reading=reward_read[e],
                first_rewarded=rewarded[e],
            )
            for e, (task, episode) in enumerate(zip(tasks, self.episodes, strict=True))
        ]
        width = max(definition.width for definition in self.definitions)
        functions = len(self.reward.functions) if self.reward else 0
        return BatchArrays(
            envs=Structs(envs),
            status=np.full(self.num_envs, Status.IDLE),
            needs=np.zeros(self.num_envs),
            is_over=np.zeros(self.num_envs),
            choices=np.full(self.slots, width) if shared else self.own_choices,
            width=width,
            masks=np.zeros(self.slots * width),
            observations=np.zeros(observed[-1]),
            readings=np.concatenate([task.readings.template for task in tasks]),
            reward_readings=np.concatenate([task.reward_readings.template for task in tasks]),
            holds=np.zeros(self.slots * self.is_continuous),
            functions=functions,
            own_terms=np.zeros(rewarded[-1] * functions),
            objectives=max(self.reward_dim, 1),
            vectors=np.zeros(self.slots * self.reward_dim),
            **{
                name: np.zeros(self.slots) for name in ("actions", "rewards", "terms", "starvation")
            },
        )

    @property
    def masks(self) -> NDArray[np.int8]:
        """Slots by actions."""
        return self.arrays.masks.view(np.int8).reshape(self.slots, -1)

    @property
    def rewards(self) -> NDArray[np.float64]:
        """A number for each slot, or a vector."""
        arrays = self.arrays
        return arrays.vectors.reshape(self.slots, -1) if self.reward_dim else arrays.rewards

    @property
    def reward_space(self) -> Box:
        """Of one agent, as MO-Gymnasium has it."""
        if not self.reward_dim:
            raise AttributeError("only an environment whose reward is a list has a reward_space")
        return Box(-np.inf, np.inf, (self.reward_dim,))

    def action_space(self, choices: int) -> Any:
        """Of one agent, with so many entries in its mask."""
        return Box(-1, 1, (1,)) if self.is_continuous else Discrete(choices)

    def spaces(self, e: int = 0) -> list[tuple[Box, list[str], slice]]:
        """For each agent of an environment: its space, its labels and where it is in that
        environment's observations."""
        layout = self.definitions[e].layout
        if not self.observe:
            return [
                (Box(layout.low[at], layout.high[at]), layout.labels[at], at)
                for at in layout.slices
            ]
        size, largest = len(self.observations) // self.slots, np.finfo(np.float32).max
        space = self.options.observation_space or Box(-largest, largest, (size,))
        if space.shape != (size,):
            raise ValueError(
                f"observation_space has the shape {space.shape}; the function gives ({size},)"
            )
        labels = [f"{self.observe.names[0]}[{i}]" for i in range(size)]
        return [(space, labels, slice(i * size, (i + 1) * size)) for i in range(len(layout.slices))]

    def reset(self, envs: Iterable[int], seeds: Iterable[int | None]) -> None:
        """A seed starts the episode that `Simulation` has for it; None draws a new one."""
        chosen = [
            (e, None if seed is None else checked_seed(seed))
            for e, seed in zip(envs, seeds, strict=True)
        ]
        if not self.is_ready and len(chosen) < self.num_envs:
            raise RuntimeError("the first reset must be of every environment")
        for e, seed in chosen:
            if seed is not None:
                self.rngs[e] = np.random.default_rng(seed)
            self._restart(e, draw_seed(self.rngs[e]) if seed is None else seed)
        self._warm_up([e for e, _ in chosen])
        self._finish(self._run(False), [e for e, _ in chosen], has_stepped=False)
        self.is_ready = True

    def _restart(self, e: int, seed: int) -> None:
        self.episodes[e].reset(seed)
        self.arrays.envs[e].end = self.definitions[e].end
        self.arrays.status[e], self.arrays.needs[e] = Status.RESET, Need.NOTHING

    def _warm_up(self, envs: Any) -> None:
        if self.definitions[0].start:
            for_each(envs, lambda e: self.definitions[e].warm_up(self.episodes[e]), self.threads)

    def end_after(self, e: int, decisions: int) -> None:
        """Cut an environment's running episode short."""
        env = self.arrays.envs[e]
        period = env.signals.model.decision
        past = int((self.definitions[e].start + 1e-4) / period)  # in the warm-up
        env.end = min(env.end, decision_tick(period, past + decisions))

    def step(
        self, actions: Any, shape: tuple[int, ...] | None = None, restarts: bool = False
    ) -> bool:
        """Takes an action for each slot, in a row or in some `shape`, and returns whether any
        episode has ended. With `restarts`, those that ended in the last step begin anew instead."""
        if not self.is_ready:
            raise RuntimeError("call reset() before step()")
        for episode in self.episodes:
            if episode.is_broken:
                raise RuntimeError(INTERRUPTED)
        shape = (self.slots,) if shape is None else shape
        if self.is_continuous:
            self.arrays.holds[:] = as_ticks(actions, shape, self.definitions[0].green_ticks)
        elif type(actions) is int and shape == () and abs(actions) < 2**31:
            self.arrays.actions[0] = actions
        else:
            self.arrays.actions[:] = as_indices(actions, shape)
        restarted = np.flatnonzero(self.arrays.is_over) if restarts else ()
        if len(restarted):
            self._reject()
            for e in restarted:
                self._restart(int(e), draw_seed(self.rngs[e]))
            self._warm_up(restarted)
        outcome = self._run(True)
        if outcome & BAD_ACTION:
            self._reject()
        return self._finish(outcome, restarted, has_stepped=True) & HAS_ENDED != 0

    def _reject(self) -> None:
        """Raise if any action is outside its space."""
        actions, choices = self.arrays.actions, self.arrays.choices
        for slot in np.flatnonzero((actions < 0) | (actions >= choices)):
            id = [view.id for definition in self.definitions for view in definition.views][slot]
            raise ValueError(
                f"signal {id!r}: the action is {actions[slot]}, expected 0 to {choices[slot] - 1}"
            )

    def _run(self, begins: bool) -> int:
        if self.has_sensors:
            prepare_sensors()
        if self.threads == 1:
            return step_envs(self.arrays, begins, 0, self.num_envs)
        if self.num_envs == 1:
            state = self.episodes[0].state
            return with_workers(state, self.threads, step_envs, self.arrays, begins, 0, 1)
        if step_envs(self.arrays, begins, 0, 0):
            return BAD_ACTION
        parts = min(self.num_envs, CHUNKS * self.threads)
        chunks = pairwise([self.num_envs * part // parts for part in range(parts + 1)])
        work = iter(list(chunks))

        def drain() -> int:
            outcome = 0
            for start, stop in work:
                outcome |= step_envs(self.arrays, False, start, stop)
            return outcome

        others = min(self.threads, self.num_envs) - 1
        helpers = [pool(others, os.getpid()).submit(drain) for _ in range(others)]
        try:
            outcome = drain()
        finally:
            outcomes = [helper.result() for helper in helpers]
        return functools.reduce(int.__or__, outcomes, outcome)

    def _finish(self, outcome: int, restarted: Any, has_stepped: bool) -> int:
        while outcome & HAS_NEEDS:
            for e in np.flatnonzero(self.arrays.needs):
                self.episodes[e].serve(self.arrays.needs[e])
            outcome = self._run(False) | outcome & HAS_ENDED
        if self.observe:
            self._take_observations(self.observe, restarted, has_stepped)
        if self.reward:
            self._take_rewards(self.reward, restarted, has_stepped)
        if self._is_mixed and has_stepped:
            mix_rewards(self.arrays)
        return outcome

    def _take_observations(self, function: UserFunction, restarted: Any, has_stepped: bool) -> None:
        result = np.array(function(self.arrays.readings, restarted, has_stepped)[0], np.float32)
        if self._observed is None:  # the trial that gives its size
            self._observed = result.shape[1:]
            function.check_shape(result, *self._observed)
        else:
            function.check_shape(result, *self._observed)
            function.check_finite(result)
        self.observations = result.ravel()

    def _take_rewards(self, function: UserFunction, restarted: Any, has_stepped: bool) -> None:
        results = function(self.arrays.reward_readings, restarted, has_stepped)
        terms = self.arrays.own_terms.reshape(-1, len(results))
        for which, given in enumerate(results):
            function.check_shape(result := np.asarray(given, float), which=which)
            terms[:, which] = np.where(function.is_new, 0, result) if has_stepped else 0
            function.check_finite(terms[:, which], which)

    def flag_padding(self, infos: Sequence[dict[str, Any]]) -> None:
        for slot in np.flatnonzero(self.padded_actions()).tolist():
            infos[slot]["invalid_action"] = True

    def padded_actions(self) -> NDArray[np.bool_]:
        """By slot, whether its last action named a phase that its signal lacks."""
        is_padding = self.arrays.actions >= self.own_choices
        if is_padding.any():
            warnings.warn(
                "an action names a phase that its signal does not have, so the signal keeps its "
                "phase; a policy that reads action_masks() avoids this",
                stacklevel=1,
            )
        return is_padding

    @functools.cached_property
    def neighbours(self) -> NDArray[np.int64]:
        """For each slot, the slots of its neighbours, padded with -1."""
        rows = []
        for definition, first in zip(self.definitions, self.first_slot, strict=False):
            index_of = {signal: first + i for i, signal in enumerate(definition.agents)}
            rows += [
                [index_of[n] for n in view.neighbours if n in index_of] for view in definition.views
            ]
        width = max(1, *map(len, rows))
        return np.array([row + [-1] * (width - len(row)) for row in rows], np.int64)

    @contextmanager
    def as_controllers_see(self) -> Iterator[None]:
        """Within, the signals' lane measures are what the sensors give a classical controller."""
        if not self.has_sensors:
            yield
            return
        show_as_controllers_see(self.arrays, True)
        try:
            yield
        finally:
            show_as_controllers_see(self.arrays, False)

    def metrics(self, e: int) -> Metrics:
        return metrics_of(self.episodes[e])

    def longest_waits(self, e: int) -> dict[str, float]:
        return longest_waits(self.episodes[e])

    def close(self) -> None:
        """Only other simulators hold anything that needs closing."""
