"""What may change in each signal's plan, and what must be kept: its clearances and minimums."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set

import numpy as np

from trafficgym.control.plans.templates import (
    LONGEST,
    FixedTemplate,
    Limits,
    RingTemplate,
    Template,
)
from trafficgym.control.webster import webster_splits
from trafficgym.core.model import NEVER
from trafficgym.core.setup.compiled import CompiledScenario
from trafficgym.core.setup.initial import initial_signal_state, initial_signals
from trafficgym.core.signals.phases import Stage
from trafficgym.core.signals.state import Control, Signals
from trafficgym.core.signals.timing import update_signals
from trafficgym.scenario.generators.walk_phases import DEFAULT_WALK, time_to_clear
from trafficgym.scenario.pedestrians import Crosswalk
from trafficgym.scenario.plans import Programme
from trafficgym.scenario.retiming import (
    ring_plan_of,
    with_steps,
)
from trafficgym.scenario.signals import LETTERS, Phase, Signal

UNKNOWN_CROSSING = 13.0  # s of green after a walk, if neither a step nor a crosswalk tells
_AT_REST = initial_signal_state(control=Control.AGENT, due=NEVER)


def _opened(state: str) -> set[int]:
    return {link for link, letter in enumerate(state) if letter in "Gg"}


class _Templates:
    def __init__(self, compiled: CompiledScenario, unit: float) -> None:
        self.compiled, self.unit, scenario = compiled, unit, compiled.scenario
        self.begin, self.model = scenario.begin, compiled.signal_model
        self._splits = np.array(webster_splits(compiled, 1.0))
        self._signals: Signals = initial_signals(compiled.map, self.model)
        self._signals.states[:] = _AT_REST
        self._crosswalks: dict[str | None, list[Crosswalk]] = defaultdict(list)
        for crosswalk in scenario.pedestrians.crosswalks:
            self._crosswalks[crosswalk.signal].append(crosswalk)
        self._driven: dict[str | None, set[int | None]] = defaultdict(set)
        for c in scenario.network.connectors:
            self._driven[c.signal].update((c.link, c.inner_link))

    def _in_turn(self, index: int) -> Iterator[tuple[int, int, float]]:
        """The actions that a cycle takes, each with the one before and Webster's green."""
        layout = self.model.layouts[:][index]
        rows = self.model.greens[layout["first_green"] :][: layout["greens"]]
        actions = np.flatnonzero(~rows["is_optional"]).tolist()
        for before, action in zip([actions[-1], *actions], actions, strict=False):
            change = self.model.changes[:][layout["first_change"] + before * len(rows) + action]
            lost = (change["yellow"] + change["all_red"]) * self.compiled.dt
            yield before, action, max(self._splits[layout["first_green"] + action] - lost, 1.0)

    def own(self, index: int, signal: Signal) -> Template | None:
        """The scenario's own steps or rings."""
        view, rules = self.compiled.signals[index], self.compiled.protocol
        if plan := ring_plan_of(signal):
            by_state = {view.greens[action]: green for _, action, green in self._in_turn(index)}
            template = RingTemplate(index, self.begin, signal, plan, by_state)
            return template if len(plan.phases) > 1 else None
        by_step = {view.steps[action]: green for _, action, green in self._in_turn(index)}
        walks = set(range(signal.links)) - self._driven[signal.id]
        steps = [g.phase for g in signal.greens if not _clears_people(signal, g.phase, walks)]
        limits = {}
        for step in steps:
            least = max(
                rules.min_green, _own_minimum(signal, step), self._walk(signal, step, walks)
            )
            limits[step] = Limits(least, LONGEST, by_step.get(step, least))
        return FixedTemplate(index, self.begin, 1.0, signal, limits) if len(limits) > 1 else None

    def _walk(self, signal: Signal, step: int, walks: Set[int]) -> float:
        """The least green for people, which is never more than they had. `walks` are the links that
        no vehicle takes. A step that is only for those is kept whole."""
        phases, opened = signal.phases, _opened(signal.phases[step].state)
        if opened <= walks or not opened & walks:
            return phases[step].duration * bool(opened & walks)
        following, after = (step + 1) % len(phases), {g.phase: g for g in signal.greens}
        clearing = phases[following].duration * _clears_people(signal, following, walks)
        last = after.get(following, after[step]) if clearing else after[step]
        crosswalks = [each for each in self._crosswalks[signal.id] if each.link in opened]
        if crosswalks:
            short = time_to_clear(crosswalks) - clearing - last.yellow - last.all_red
        else:
            short = 0.0 if clearing else UNKNOWN_CROSSING
        return min(DEFAULT_WALK + max(short, 0.0), phases[step].duration)

    def as_controlled(self, index: int, signal: Signal) -> Template | None:
        """The steps that a controller shows when it takes the greens in turn."""
        view, rules = self.compiled.signals[index], self.compiled.protocol
        turns, steps, limits = list(self._in_turn(index)), list[Phase](), {}
        if len(turns) < 2:
            return None
        walks = {
            signal.phases[g.phase].state: g.walk + g.pedestrian_clearance for g in signal.greens
        }
        own = {phase.state: phase.duration for phase in signal.phases}
        for before, action, webster in turns:
            change, held = self._change(index, before, action)
            steps, state = steps + change, view.greens[action]
            least = max(rules.min_green, held, walks.get(state, 0.0), 1.0)
            limits[len(steps)] = Limits(least, rules.max_green or LONGEST, webster)
            steps.append(Phase(own.get(state, webster), state))
        signal = with_steps(signal, steps, signal.offset)
        return FixedTemplate(index, self.begin, self.unit, signal, limits)

    def _change(self, index: int, old: int, new: int) -> tuple[list[Phase], float]:
        """Its steps, and the time for which the new green is then held, with somebody at every
        crosswalk and somebody who has just set out across it."""
        signals, dt, steps = self._signals, self.compiled.dt, []
        layout = self.model.layouts[:][index]
        state = signals.states[:][index]
        state["green"], state["request"], state["due"] = old, new, 0
        state["since"] = -self.model.min_green
        signals.crosswalks["entered"], signals.crosswalks["waiting"], signals.tick = 0, 1, 0
        update_signals(signals)
        while state["stage"] != Stage.GREEN:
            colours = signals.colours[layout["first_link"] :][: layout["links"]]
            shown = "".join(LETTERS[colour] for colour in colours)
            steps.append(Phase(round(float(state["due"] - signals.tick) * dt, 3), shown))
            signals.tick = state["due"]
            update_signals(signals)
        held = float(state["held_until"] - state["since"]) * dt
        signals.states[index] = _AT_REST[0]
        return steps, held


def _clears_people(signal: Signal, step: int, walks: Set[int]) -> bool:
    """Whether it is the step before, with some crosswalks closed."""
    before, own = (_opened(signal.phases[i].state) for i in (step - 1, step))
    return "y" not in signal.phases[step].state and own < before and before - own <= walks


def _own_minimum(signal: Signal, step: int) -> float:
    """That of an actuated programme."""
    plans = signal.schedule.plans if signal.schedule else ()
    steps = (s for p in plans if isinstance(p, Programme) and p.logic != "fixed" for s in p.steps)
    state = signal.phases[step].state
    varying = (s for s in steps if s.state == state and s.min_duration < s.max_duration)
    return min((each.min_duration for each in varying), default=0.0)


def templates_of(
    compiled: CompiledScenario, indices: Sequence[int], unit: float | None
) -> list[Template]:
    """With a `unit`, the signals keep the rules of any other controller, and change only every so
    many seconds. A signal has no template if it has nothing to share out, or if a schedule in the
    scenario's SUMO files would take it back."""
    maker, scenario, found = _Templates(compiled, unit or 1.0), compiled.scenario, []
    for index in indices:
        signal = scenario.network.signals[index]
        if not ("sumo" in scenario.files and signal.schedule and signal.schedule.switches):
            has_transitions = signal.clearance is None
            make = maker.own if unit is None and has_transitions else maker.as_controlled
            found.append(make(index, signal))
    return [each for each in found if each]
