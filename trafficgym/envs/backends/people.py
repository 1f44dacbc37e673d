"""Follows another simulator's pedestrians each second, and pushes their buttons."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from trafficgym.core.episode import Episode
from trafficgym.envs.backends.simulator import PersonReport


class PeopleTracker:
    def __init__(self, episode: Episode) -> None:
        self._episode, crosswalks = episode, episode.compiled.map.crosswalks
        self._numbers = {crosswalk.id: index for index, crosswalk in enumerate(crosswalks)}
        self._delays: Counter[str] = Counter()  # s, by person
        self._waits: Counter[tuple[str, int]] = Counter()  # s, by person and crosswalk
        self._crossing: set[tuple[str, int]] = set()

    def step(self, reports: Iterable[PersonReport]) -> None:
        state = self._episode.state
        buttons, measures = state.signals.crosswalks[:], state.signals.measures
        waiting: Counter[int] = Counter()
        before, self._crossing = self._crossing, set()
        for person in reports:
            self._delays[person.id] += person.is_standing
            if person.on in self._numbers:
                self._crossing.add((person.id, self._numbers[person.on]))
            elif person.is_standing and person.coming_to in self._numbers:
                waiting[self._numbers[person.coming_to]] += 1
                self._waits[person.id, self._numbers[person.coming_to]] += 1
        for _, index in self._crossing - before:
            buttons["entered"][index] = state.signals.tick
            measures["passed"][state.model.crosswalks["sensor"][index]] += 1
        buttons["called"][buttons["waiting"] == 0] = state.signals.tick
        buttons["waiting"] = [waiting[index] for index in range(len(buttons))]
        for index, count in waiting.items():
            for total in ("waited", "delay"):
                measures[total][state.model.crosswalks["sensor"][index]] += count

    def begin_measuring(self) -> None:
        self._delays.clear()
        self._waits.clear()

    def metrics(self) -> dict[str, Any]:
        return {
            "pedestrians": len(self._delays),
            "mean_pedestrian_delay": self._delays.total() / max(len(self._delays), 1),
            "longest_pedestrian_wait": float(max(self._waits.values(), default=0)),
        }
