"""One scenario set up for control: its agents, their spaces and their task."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from trafficgym.control.loop import advance, run_to
from trafficgym.control.registry import hand_to_agents, install
from trafficgym.control.webster import lane_flows
from trafficgym.core.episode import Episode
from trafficgym.core.measure.warmup import begin_measuring
from trafficgym.core.setup.compiled import CompiledScenario
from trafficgym.core.setup.signals import ticks
from trafficgym.core.signals.state import Emissions
from trafficgym.envs.arrays import ObservationTable, Task
from trafficgym.envs.handover import hand_over
from trafficgym.envs.options import Options
from trafficgym.envs.sensors.setup import add_sensors
from trafficgym.envs.sensors.step import advance_by_sensors
from trafficgym.envs.spaces.actions import ACTIONS
from trafficgym.envs.spaces.layout import ObservationLayout, Shape
from trafficgym.envs.spaces.observations import OBSERVATIONS, Feature, cells_in
from trafficgym.envs.spaces.reward_mix import RewardMix
from trafficgym.envs.spaces.rewards import NOTHING, REWARDS
from trafficgym.scenario.departures import Timetable
from trafficgym.scenario.errors import ScenarioError, ScenarioWarning
from trafficgym.scenario.scenario import Scenario
from trafficgym.scenario.settings.detail import detail_of

BUSIEST = "<the busiest>"  # in place of a signal's id


def idle_note(scenario: Scenario, duration: float) -> str | None:
    """If the episode goes on long after the demand has ended."""
    end = Timetable.of(scenario).last_departure
    if duration <= 1.1 * end + 60 or not scenario.demand.flows:
        return None
    return (
        f"nobody departs after {end:,.0f} s, but the episode lasts {duration:,.0f} s; "
        "means over time, such as mean_queue, include the rest"
    )


def _choices(options: Options, greens: int) -> int:
    """The entries in a signal's mask."""
    by_action = {"advance": 2, "duration": greens * len(options.durations), "continuous": 1}
    return by_action.get(options.action, greens)


class EnvDefinition:
    """A classical `controller` takes the place of the agents."""

    def __init__(self, scenario: Scenario, options: Options, controller: str | None = None) -> None:
        self.options = options
        dt = (
            options.dt if options.backend == "trafficgym" else 1.0
        )  # the other simulators' own step
        self.compiled = compiled = CompiledScenario(scenario, options.rules, dt, options.variation)
        controlled = self._choose_signals(options.signals, must_exist=controller is None)
        self.agents = [] if controller else controlled
        others = {n for signal in self.agents for n in compiled.signals[signal].neighbours}
        self.rewarded = self.agents + sorted(others - set(self.agents)) * (
            options.neighbour_share > 0
        )
        self.views = [compiled.signals[signal] for signal in self.agents]
        self.start = ticks(options.warmup, dt)
        self.end = compiled.end_tick
        if options.duration is not None:
            self.end = self.start + max(1, round(options.duration / dt))
        if self.start >= self.end:
            raise ValueError(
                f"warmup is {options.warmup:g}, expected less than the {scenario.duration:g} s of "
                f"{scenario.name}, or a duration to follow it"
            )
        self.green_ticks = [ticks(seconds, dt) for seconds in options.green_range]
        self.choices = [_choices(options, len(view.greens)) for view in self.views]
        least = _choices(options, options.padding[1]) if options.padding else 1
        self.width = max([least, *self.choices])  # of a mask
        install(compiled, options.background)
        self.controlled = controlled
        self.give_control(controller)
        compiled.start_with(detail_of(options.detail), [compiled.signals[i].id for i in controlled])
        if options.duration and options.warmup + options.duration > scenario.duration:
            if note := idle_note(scenario, options.warmup + options.duration):
                warnings.warn(f"{scenario.name}: {note}", ScenarioWarning, stacklevel=1)

    def give_control(self, controller: object | None) -> None:
        """To a classical controller, or else to agents. It begins after the warm-up."""
        compiled, signals = self.compiled, self.compiled.initial.signals
        background = signals.copy() if self.start else None
        if controller:
            install(compiled, controller, self.controlled)
        else:
            hand_to_agents(compiled, self.controlled)
        if background:
            self._handed_over = signals.copy()
            self._handed_over.splits = signals.splits.copy()
            signals.assign(background)

    def run_to(self, episode: Episode, tick: int) -> None:
        """With no agent in charge."""
        run_to(episode, tick, run=advance_by_sensors if episode.state.has_sensors else advance)

    def hand_over(self, episode: Episode) -> None:
        hand_over(self.compiled, episode.state.signals, self.controlled, self._handed_over)

    def warm_up(self, episode: Episode) -> None:
        self.run_to(episode, self.start)
        begin_measuring(episode)
        self.hand_over(episode)

    def _choose_signals(self, ids: Sequence[str] | None, must_exist: bool) -> list[int]:
        compiled = self.compiled
        known = {view.id: index for index, view in enumerate(compiled.signals)}
        if must_exist and not known:
            raise ScenarioError(f"{compiled.scenario.name}: there is no signal to control")
        if ids is None:
            return list(known.values())
        if BUSIEST in ids:
            flows = lane_flows(compiled)
            loads = [
                flows[v.first_sensor : v.first_sensor + len(v.lanes)].sum()
                for v in compiled.signals
            ]
            choices = [
                (view.serves.any(axis=1).sum() > 1, len(view.greens) > 1, load)
                for view, load in zip(compiled.signals, loads, strict=True)
            ]
            return [choices.index(max(choices))]
        for id in ids:
            if id not in known:
                listed = ", ".join(list(known)[:30])
                raise ScenarioError(
                    f"{compiled.scenario.name}: unknown signal {id!r}, expected one of {listed}"
                )
        return [known[id] for id in dict.fromkeys(ids)]

    @property
    def graph(self) -> dict[str, tuple[str, ...]]:
        """Each signal's neighbours, whether agents control them or not."""
        views = self.compiled.signals
        return {view.id: tuple(views[i].id for i in view.neighbours) for view in views}

    def play(self, seed: int) -> Episode:
        """A whole episode, which no agent has a part in. It needs no `lay_out`."""
        add_sensors(self.compiled, self.options, 0, 0)
        episode = Episode(self.compiled, seed)
        if self.start:
            self.warm_up(episode)
        self.run_to(episode, self.end)
        return episode

    def _readings(
        self, signals: Sequence[int], readings: Sequence[Feature], shape: Shape | None
    ) -> ObservationTable:
        return ObservationLayout(self.compiled, signals if shape else (), readings, shape).table

    def lay_out(
        self,
        features: Sequence[Feature],
        shape: Shape | None,
        readings: Sequence[Feature],
        observed: Shape | None,
        rewarded: Shape | None,
    ) -> None:
        """The last two are the layouts of the readings, for users' functions."""
        options, mix = self.options, self.options.reward_mix
        self.layout = ObservationLayout(self.compiled, self.agents, features, shape)
        if "people-waiting" in mix.names or set(features) & set(OBSERVATIONS["classes"]):
            if options.backend != "trafficgym":
                raise ValueError(f"the {options.backend} back end cannot tell classes apart")
            self.compiled.measure_classes()
        if {"stops", "co2"} & set(mix.names):
            signals = self.compiled.initial.signals
            signals.emissions = Emissions.zeros(len(signals.measures))
        nearest = options.nearest if observed or rewarded else 0
        add_sensors(self.compiled, options, cells_in(features), nearest)
        weights = self._weights(mix)
        self.task = Task(
            agents=self.agents,
            observation=self.layout.table,
            readings=self._readings(self.agents, readings, observed),
            rewarded=self.rewarded,
            reward_readings=self._readings(self.rewarded, readings, rewarded),
            action=ACTIONS[options.action],
            holds=[ticks(seconds, self.compiled.dt) for seconds in options.durations],
            rewards=[NOTHING] * (not mix.is_plain) + [REWARDS[name].number for name in mix.names],
            starvation=weights[..., -1].max(initial=0) if mix.is_plain else 0.0,
            weights=weights.ravel(),
            neighbour_share=options.neighbour_share,
            noise=options.sensor_noise,
        )

    def _weights(self, mix: RewardMix) -> NDArray[np.float64]:
        """Rewarded signals by objectives by terms, and last the starvation penalty."""
        weights = mix.weights([self.compiled.signals[signal].id for signal in self.rewarded])
        usual = [REWARDS[name].starvation for name in mix.names] + [0.0] * len(mix.functions)
        penalty, given = weights @ usual, self.options.starvation
        return np.dstack([weights, penalty if given is None else np.full_like(penalty, given)])
