"""One scenario set up for control: its agents, their spaces and their task."""

import warnings
from collections.abc import Sequence

from trafficgym.control.registry import hand_to_agents, install
from trafficgym.control.webster import lane_flows
from trafficgym.core.setup.compiled import CompiledScenario
from trafficgym.core.setup.signals import ticks
from trafficgym.envs.arrays import ObservationTable, Task
from trafficgym.envs.options import Options
from trafficgym.envs.spaces.actions import ACTIONS
from trafficgym.envs.spaces.layout import ObservationLayout, Shape
from trafficgym.envs.spaces.observations import OBSERVATIONS, READINGS, Feature
from trafficgym.envs.spaces.rewards import REWARDS, Reward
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
        self.end = (
            compiled.end_tick if options.duration is None else max(1, round(options.duration / dt))
        )
        per_green = len(options.durations) if options.action == "duration" else 1
        self.choices = [
            2 if options.action == "advance" else per_green * len(view.greens)
            for view in self.views
        ]
        least = (
            per_green * options.padding[1] if options.padding and options.action != "advance" else 1
        )
        self.width = max([least, *self.choices])  # of a mask
        install(compiled, options.background)
        install(compiled, controller, controlled) if controller else hand_to_agents(
            compiled, controlled
        )
        compiled.start_with(detail_of(options.detail), [compiled.signals[i].id for i in controlled])
        if options.duration and options.duration > scenario.duration:
            if note := idle_note(scenario, options.duration):
                warnings.warn(f"{scenario.name}: {note}", ScenarioWarning, stacklevel=1)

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

    def _readings(self, signals: Sequence[int], shape: Shape | None) -> ObservationTable:
        return ObservationLayout(self.compiled, signals if shape else (), READINGS, shape).table

    def lay_out(
        self,
        features: Sequence[Feature],
        shape: Shape | None,
        readings: Shape | None,
        reward_readings: Shape | None,
    ) -> None:
        options = self.options
        self.layout = ObservationLayout(self.compiled, self.agents, features, shape)
        if options.reward == "people-waiting" or set(features) & set(OBSERVATIONS["classes"]):
            if options.backend != "trafficgym":
                raise ValueError(f"the {options.backend} back end cannot tell classes apart")
            self.compiled.measure_classes()
        reward = Reward(0, 0.0) if options.reward_function else REWARDS[str(options.reward)]
        self.task = Task(
            agents=self.agents,
            observation=self.layout.table,
            readings=self._readings(self.agents, readings),
            rewarded=self.rewarded,
            reward_readings=self._readings(self.rewarded, reward_readings),
            action=ACTIONS[options.action],
            holds=[ticks(seconds, self.compiled.dt) for seconds in options.durations],
            reward=reward.number,
            starvation=reward.starvation if options.starvation is None else options.starvation,
            neighbour_share=options.neighbour_share,
            noise=options.sensor_noise,
        )
