"""A yardstick for what is left to gain: a rollout over `max-queue` that knows the future."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.control import CONTROLLERS, Classical
from trafficgym.control.loop import run_to
from trafficgym.control.rules import ask_for
from trafficgym.core.episode import Episode
from trafficgym.core.measure.lanes import measure
from trafficgym.core.setup.signals import ticks
from trafficgym.core.signals.state import Control, Signals
from trafficgym.core.signals.timing import next_decision
from trafficgym.envs.batch import Batch
from trafficgym.envs.imitation import Advisor
from trafficgym.envs.make import make_batch
from trafficgym.evaluation.playing import Controller, observing, play_batch
from trafficgym.jit import Ints, Longs, Struct, entry
from trafficgym.scenario.scenario import Scenario

HORIZON = 90.0  # s
BASE = Classical("max-queue", 2.0)


class Trial(Struct):
    """A green for each of some signals, and the rule that runs them afterwards."""

    signals: Ints
    greens: Longs
    rule: int
    setting: float


@entry
def _begin(signals: Signals, trial: Trial) -> None:
    following = next_decision(signals.model.decision, signals.tick)
    signals.next_decision = min(signals.next_decision, following)
    for i in range(len(trial.signals)):
        ask_for(signals, trial.signals[i], trial.greens[i])
        state = signals.states[trial.signals[i]]
        state.control, state.rule, state.setting = Control.RULE, trial.rule, trial.setting
        state.decision, state.next_decision = signals.model.decision, following


class Lookahead(Controller):
    """Signal by signal, it plays each allowed green on a copy of the episode, with the rule in
    charge from the next decision on, and takes the one with the least delay in the network."""

    name, is_batched = "lookahead", False

    def earn(
        self, scenario: Scenario, seeds: Sequence[int], options: dict[str, Any]
    ) -> Iterator[Batch]:
        if options.get("backend", "trafficgym") != "trafficgym":
            raise ValueError("lookahead copies the episode, so it needs trafficgym's own simulator")
        batch = make_batch(scenario, 1, observing(options, "default") | {"action": "phase"})
        advisor = Advisor(batch, BASE)
        trial = Trial(
            signals=batch.definitions[0].agents,
            rule=CONTROLLERS[BASE.name].rule,
            setting=BASE.setting,
        )
        copy = batch.episodes[0].copy()

        def step() -> bool:
            trial.greens = advisor.actions()
            is_over = batch.step(_improved(batch, copy, trial))
            advisor.note_step()
            return is_over

        return play_batch(batch, seeds, step)


def _improved(batch: Batch, copy: Episode, trial: Trial) -> NDArray[np.int64]:
    episode, greens = batch.episodes[0], trial.greens
    end = min(episode.state.tick + ticks(HORIZON, episode.compiled.dt), batch.arrays.envs[0].end)

    def delay() -> float:
        copy.assign(episode)
        _begin(copy.state.signals, trial)
        run_to(copy, end)
        measure(copy.state)
        return float(copy.state.signals.measures["delay"].sum())

    choices = np.flatnonzero(batch.masks.sum(axis=1) > 1)
    least = delay() if len(choices) else 0.0
    for slot in choices:
        proposed = best = greens[slot]
        for green in np.flatnonzero(batch.masks[slot]):
            greens[slot] = green
            if green != proposed and (found := delay()) < least:
                best, least = green, found
        greens[slot] = best
    return greens
