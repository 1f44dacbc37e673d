"""Which movements each phase of a timing sheet lets through, and whether that is safe."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import msgspec
import numpy as np

from trafficgym.scenario.errors import ScenarioError, located, raise_any
from trafficgym.scenario.generators.compass import Movement, Movements, conflict
from trafficgym.scenario.generators.walk_phases import Crossed
from trafficgym.scenario.network import Junction
from trafficgym.scenario.pedestrians import Crosswalk
from trafficgym.scenario.signals import LETTERS, Signal

IF_FREE = "?"  # protected, unless something that may run with it is in its way


def _giving(one: str, other: str) -> str:
    return f"phase {one} gives" if one == other else f"phases {one} and {other} may give"


class Phasing:
    """`served` has, by phase, the names of its protected and its permitted movements. `together`
    are the pairs of phases that may run at once."""

    def __init__(
        self,
        movements: Movements,
        signal: str,
        links: int,
        served: Mapping[str, tuple[Sequence[str], Sequence[str]]],
        together: Iterable[tuple[str, str]],
        turn_on_red: bool | Sequence[str],
    ) -> None:
        self.movements, self.links, self._name = movements, links, f"signal {signal!r}"
        self.network = network = movements.network
        self._kerb, self._across = "LR" if network.left_hand else "RL"
        self._together = sorted({*together, *((phase, phase) for phase in served)})
        self._letters: dict[str, dict[Movement, str]] = {}
        for phase, names in served.items():
            with located(f"{self._name}, phase {phase}"):
                self._letters[phase] = self._named(*names)
        with located(self._name):
            self._on_red = self._turning_on_red(turn_on_red)
        self.crosswalks: dict[str, list[Crosswalk]] = {phase: [] for phase in served}
        self._add_unnamed()
        self._settle()
        raise_any(list(dict.fromkeys(self._problems())))

    def _named(self, protected: Sequence[str], permitted: Sequence[str]) -> dict[Movement, str]:
        letters: dict[Movement, str] = {}
        found = [self.movements.named(name) for name in protected]
        for movements, is_approach in sorted(found, key=lambda each: not each[1]):
            letters |= {m: IF_FREE if is_approach and m.turn != "T" else "G" for m in movements}
        return letters | {m: "g" for name in permitted for m in self.movements.named(name)[0]}

    def _turning_on_red(self, given: bool | Sequence[str]) -> list[Movement]:
        if isinstance(given, bool):
            return [m for m in self.movements.all if given and m.turn == self._kerb]
        named = [m for name in given for m in self.movements.named(name)[0]]
        if any(movement.turn == "T" for movement in named):
            raise ScenarioError("turn_on_red names a through movement")
        return named

    def _is_served(self, movement: Movement) -> bool:
        return any(movement in letters for letters in self._letters.values())

    def _add_unnamed(self) -> None:
        """A turn to the kerb runs with the through movement, or else with the other turn; a U-turn
        runs with that other turn."""
        leaders = {self._kerb: ("T", self._across), "U": (self._across, "T")}
        for movement in [m for m in self.movements.all if not self._is_served(m)]:
            for turn in leaders.get(movement.turn, ()):
                leading = {
                    m for m in self.movements.all if (m.source, m.turn) == (movement.source, turn)
                }
                phases = [letters for letters in self._letters.values() if leading & letters.keys()]
                for letters in phases:
                    letters[movement] = "g" if movement.turn == "U" else IF_FREE
                if phases:
                    break

    def _meetings(self) -> Iterator[tuple[str, Movement, str, Movement]]:
        """Conflicting movements that may have green at once, each with its phase."""
        for one, other in self._together:
            for a, b in product(self._letters[one], self._letters[other]):
                if conflict(a, b):
                    yield one, a, other, b
                    yield other, b, one, a

    def _settle(self) -> None:
        """Of two turns that are both left open, the one across the traffic gives way."""
        for is_across in (True, False):
            for one, a, other, b in self._meetings():
                is_its_turn = (a.turn != self._kerb) == is_across
                if (
                    self._letters[one][a] == IF_FREE
                    and is_its_turn
                    and self._letters[other][b] != "g"
                ):
                    self._letters[one][a] = "g"
        for letters in self._letters.values():
            letters.update({m: "G" for m, letter in letters.items() if letter == IF_FREE})

    def _problems(self) -> Iterator[str]:
        name, order = self.movements.name, self.movements.all.index
        for one, a, other, b in self._meetings():
            pairs = ((a, self._letters[one][a]), (b, self._letters[other][b]))
            if order(a) < order(b) and all(c == "G" or m.turn == "T" for m, c in pairs):
                who = _giving(one, other)
                hint = "; a turn that gives way belongs in `permitted`" * (a.turn + b.turn != "TT")
                yield (
                    f"{self._name}: {who} green at once to {name(a)} and {name(b)}, which "
                    f"conflict{hint}"
                )
        if unserved := [name(m) for m in self.movements.all if not self._is_served(m)]:
            yield f"{self._name}: no phase serves {', '.join(unserved)}"

    def add_crosswalks(
        self, crosswalks: Sequence[Crosswalk], named: Mapping[str, Sequence[str]]
    ) -> None:
        """`named` has the ids that each phase lists. A crosswalk that none lists runs in a phase
        that has nothing else to serve, or else with the parallel through movement."""
        known = [crosswalk.id for crosswalk in crosswalks]
        expected = f"one of {', '.join(known)}" if known else "one with a light at this signal"
        problems = [
            f"{self._name}, phase {phase}: there is no crosswalk {id!r}, expected {expected}"
            for phase, ids in named.items()
            for id in ids
            if id not in known
        ]
        raise_any(problems)
        pairs = sorted({*self._together, *((b, a) for a, b in self._together)})
        beside = {p: {m for a, b in pairs if a == p for m in self._letters[b]} for p in named}
        empty = [phase for phase in named if not (beside[phase] or named[phase])]
        for crosswalk in crosswalks:
            crossed = Crossed(crosswalk, self.movements)
            phases = [phase for phase, ids in named.items() if crosswalk.id in ids] or empty
            if not phases and (best := crossed.best_phase(self._letters, beside)) is not None:
                phases = [best]
            for phase in phases:
                self.crosswalks[phase].append(crosswalk)
            problems += [
                f"{self._name}: {_giving(one, other)} green at once to crosswalk "
                f"{crosswalk.id!r} and {self.movements.name(movement)}, which crosses it"
                for one, other in pairs
                for movement in crossed.through
                if one in phases and movement in self._letters[other]
            ]
            if not phases:
                problems.append(
                    f"{self._name}: no phase serves crosswalk {crosswalk.id!r}: traffic crosses it "
                    f"during each of {', '.join(named)}; list it in a phase's `crosswalks`"
                )
        raise_any(problems)

    def state(self, phase: str) -> str:
        letters = ["r"] * self.links
        for crosswalk in self.crosswalks[phase]:
            letters[crosswalk.link] = "G"
        for movement, letter in (dict.fromkeys(self._on_red, "s") | self._letters[phase]).items():
            for c in movement.connectors:
                for link in (c.link, c.link if c.inner_link is None else c.inner_link):
                    letters[link] = max(letters[link], letter, key=LETTERS.find)
        return "".join(letters)

    def has_through(self, phase: str) -> bool:
        return any(movement.turn == "T" for movement in self._letters[phase])

    def lanes(self, phase: str) -> list[str]:
        """Those whose detectors call it. A turn that some phase protects calls only that."""
        protected = {m for own in self._letters.values() for m in own if own[m] == "G"}
        calling = (m for m, c in self._letters[phase].items() if c == "G" or m not in protected)
        return list(dict.fromkeys(c.source for m in calling for c in m.connectors))

    def junctions(self, by_id: Mapping[str, Junction], signal: Signal) -> Iterator[Junction]:
        """The signal's own, in which each movement gives way to those with a better light."""
        colours = np.array(
            [[LETTERS.index(c) for c in signal.phases[g.phase].state] for g in signal.greens]
        )
        is_open = colours >= LETTERS.index("s")
        is_lower: Any = (is_open[:, :, None] & (colours[:, :, None] < colours[:, None, :])).any(
            axis=0
        )
        roads = (self.network.roads[self.network.road_index[m.source]] for m in self.movements.all)
        for junction in (by_id[id] for id in dict.fromkeys(road.end for road in roads)):
            connectors, count = junction.connectors, len(junction.connectors)
            yields = (
                np.zeros((count, count), bool)
                if junction.yields is None
                else junction.yields.copy()
            )
            own = [i for i, c in enumerate(connectors) if c.signal == signal.id]
            links = [connectors[i].link for i in own]
            sources = np.array([self.network.road_of_lane[connectors[i].source] for i in own])
            lower = is_lower[np.ix_(links, links)] & (sources[:, None] != sources)
            yields[np.ix_(own, own)] = lower | (yields[np.ix_(own, own)] & ~lower.T)
            yield msgspec.structs.replace(junction, yields=yields)
