"""A scenario compiled under one set of rules, from which every episode starts."""

from collections.abc import Sequence
from functools import cached_property

from trafficgym.core import compaction
from trafficgym.core.setup.area import add_queues, handovers
from trafficgym.core.setup.growth import make_space
from trafficgym.core.setup.initial import initial_signals, initial_state
from trafficgym.core.setup.map import Map
from trafficgym.core.setup.routes import Schedule
from trafficgym.core.setup.signals import SignalModelBuilder
from trafficgym.core.signals.state import ClassMeasure
from trafficgym.scenario.departures import Timetable
from trafficgym.scenario.digest import digest
from trafficgym.scenario.errors import is_real
from trafficgym.scenario.scenario import Scenario
from trafficgym.scenario.settings.detail import Detail
from trafficgym.scenario.settings.protocol import Protocol
from trafficgym.scenario.settings.variation import Variation

SHORTEST_STEP, LONGEST_STEP = 0.05, 1.0  # s
UNVARIED = Variation()


def check_snapshot(mine: dict[str, object], theirs: dict[str, object]) -> None:
    if differ := [name for name in mine if mine[name] != theirs.get(name)]:
        raise ValueError(f"this snapshot was made with another {', '.join(differ)}")


class CompiledScenario:
    """All that the episodes of one scenario, under one set of rules, have in common."""

    def __init__(
        self, scenario: Scenario, protocol: Protocol, dt: float, variation: Variation = UNVARIED
    ) -> None:
        if not is_real(dt) or not SHORTEST_STEP <= dt <= LONGEST_STEP:
            raise ValueError(f"dt is {dt!r}, expected {SHORTEST_STEP} to {LONGEST_STEP} s")
        scenario.scale_demand(variation.demand[1])  # raises if that is past the limit
        self.scenario = scenario
        self.protocol = protocol
        self.dt = float(dt)
        self.variation = variation
        self.map = Map.of(scenario)
        built = scenario.derived(
            (protocol, self.dt),
            lambda: SignalModelBuilder(self.map, scenario.begin, protocol, self.dt),
        )
        self.signal_model, self.signals = built.signal_model, built.views
        self.initial = initial_state(scenario, initial_signals(self.map, self.signal_model))
        self.end_tick = max(1, round(scenario.duration / self.dt))
        self.is_large = scenario.expected_vehicles > compaction.WORTHWHILE
        self._is_random = Timetable.of(scenario).is_random or variation != UNVARIED
        self._is_random |= bool(scenario.pedestrians.flows)
        self._schedule: Schedule | None = None
        self.detail: Detail | None = None
        self.controlled: Sequence[str] = ()  # the signals that agents control

    def start_with(self, detail: Detail | None, controlled: Sequence[str] = ()) -> None:
        """Give every episode a detailed area to begin with."""
        self.controlled = controlled
        if detail is not None:
            self.detail = detail.around(controlled)
            add_queues(self.initial, handovers(self.map, self.detail))

    def measure_classes(self) -> None:
        """Have the sensors of every episode tell classes apart, too."""
        signals = self.initial.signals
        signals.classes = ClassMeasure.zeros(len(signals.measures))

    @property
    def settings(self) -> dict[str, object]:
        """All that a snapshot must share with the simulation that it is restored into."""
        states = self.initial.signals.states
        return {
            "scenario": self._digest,
            "protocol": self.protocol,
            "dt": self.dt,
            "variation": self.variation,
            "detail": self.detail,
            "controller": states[["control", "rule", "setting", "decision"]].tolist(),
        }

    @cached_property
    def _digest(self) -> str:
        return digest(self.scenario)

    def make_space(self, vehicles: int, occupancies: int) -> None:
        """Start later episodes with that much space. An interrupt leaves the old initial state."""
        least = len(self.initial.vehicles), len(self.initial.occupancies)
        if vehicles > least[0] or occupancies > least[1]:
            larger = self.initial.copy()
            make_space(larger, max(vehicles, least[0]), max(occupancies, least[1]))
            self.initial = larger

    def schedule(self, seed: int) -> Schedule:
        if self._schedule is None or self._is_random:
            from_rest = self.protocol.enter_from_rest
            self._schedule = Schedule(self.scenario, self.dt, from_rest, self.variation, seed)
        return self._schedule
