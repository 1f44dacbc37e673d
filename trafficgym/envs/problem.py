"""One scenario set up as a control problem: its agents, their spaces and their task."""

from collections.abc import Sequence

import numpy as np

from trafficgym.control.registry import install
from trafficgym.control.webster import lane_flows
from trafficgym.core.build.wiring import ticks
from trafficgym.core.setup import Setup
from trafficgym.envs.act import ACTIONS
from trafficgym.envs.features import READINGS, Feature
from trafficgym.envs.layout import Layout, Shape
from trafficgym.envs.options import Options
from trafficgym.envs.reward import REWARDS, WAITING
from trafficgym.envs.tables import Entry, Sheet, Task
from trafficgym.scenario.detail import detail_of
from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.scenario import Scenario

BUSIEST = "<the busiest>"  # in place of a signal's id


class Problem:
    def __init__(self, scenario: Scenario, options: Options) -> None:
        self.options = options
        dt = options.dt if options.backend == "trafficgym" else 1.0  # the peers' own step
        self.setup = setup = Setup(scenario, options.rules, dt, options.variation)
        self.agents = self._choose_agents(options.signals)
        self.views = [setup.signals[signal] for signal in self.agents]
        self.end = (
            setup.end_tick if options.duration is None else max(1, round(options.duration / dt))
        )
        per_green = len(options.durations) if options.action == "duration" else 1
        self.choices = [
            2 if options.action == "advance" else per_green * len(view.greens)
            for view in self.views
        ]
        install(setup, options.background, self.agents)
        setup.start_with(detail_of(options.detail), [view.id for view in self.views])

    def _choose_agents(self, ids: Sequence[str] | None) -> list[int]:
        setup = self.setup
        known = {view.id: index for index, view in enumerate(setup.signals)}
        if not known and ids != ():
            raise ScenarioError(f"{setup.scenario.name}: there is no signal to control")
        if ids is None:
            return list(known.values())
        if BUSIEST in ids:
            flows = lane_flows(setup)
            loads = [
                flows[v.first_sensor : v.first_sensor + len(v.lanes)].sum() for v in setup.signals
            ]
            return [max(known.values(), key=lambda i: (len(setup.signals[i].greens) > 1, loads[i]))]
        for id in ids:
            if id not in known:
                listed = ", ".join(list(known)[:30])
                raise ScenarioError(
                    f"{setup.scenario.name}: unknown signal {id!r}, expected one of {listed}"
                )
        return [known[id] for id in dict.fromkeys(ids)]

    @property
    def graph(self) -> dict[str, tuple[str, ...]]:
        """Each signal's neighbours, whether agents control them or not."""
        views = self.setup.signals
        return {view.id: tuple(views[i].id for i in view.neighbours) for view in views}

    def lay_out(
        self, features: Sequence[Feature], shape: Shape | None, readings: Shape | None
    ) -> None:
        options = self.options
        self.layout = Layout(self.setup, self.agents, features, shape)
        nothing = Sheet(template=[], entries=np.zeros(0, Entry.dtype))
        reward = WAITING if options.reward_function else REWARDS[str(options.reward)]
        has_penalty = options.reward in ("waiting", "delay")
        self.task = Task(
            agents=self.agents,
            observation=self.layout.sheet,
            readings=Layout(self.setup, self.agents, READINGS, readings).sheet
            if readings
            else nothing,
            action=ACTIONS[options.action],
            holds=[ticks(seconds, self.setup.dt) for seconds in options.durations],
            reward=reward,
            starvation=has_penalty if options.starvation is None else options.starvation,
            neighbour_share=options.neighbour_share,
            noise=options.sensor_noise,
        )
