"""What another simulator must tell us each second."""

from collections.abc import Iterable
from typing import NamedTuple

from trafficgym.core.signals.state import Signals


class VehicleReport(NamedTuple):
    id: str
    lane: str | None  # None inside a junction
    leg: int  # the index in its route of its road; inside a junction, of the road that it left
    position: float  # on the lane; inside a junction, minus the distance to the next lane, if known
    speed: float
    desired: float
    is_dwelling: bool = False  # at a stop


class PersonReport(NamedTuple):
    id: str
    on: str  # a crosswalk's id, or anything else
    coming_to: str
    is_standing: bool


class OtherSimulator:
    lane_changes = collisions = 0

    def show(self, signals: Signals, signal: int) -> None:
        """Give a signal the colours that it has here."""
        raise NotImplementedError

    def look_at_signals(self, signals: Signals) -> None:
        """After a step, for signals that have some logic of their own there."""

    def read_colours(self, signals: Signals, signal: int) -> None:
        """Give a signal here the colours that such logic shows."""

    def step(self) -> dict[str, float]:
        """Run for a second. Returns the scheduled departure of each vehicle that fell due."""
        raise NotImplementedError

    def is_waiting(self, vehicle: str) -> bool:
        """Whether one that is due, and has not entered, still waits to. If not, it is discarded."""
        return True

    def reports(self) -> Iterable[VehicleReport]:
        raise NotImplementedError

    def people(self) -> Iterable[PersonReport]:
        """Those who are walking."""
        return ()

    def route(self, vehicle: str) -> tuple[str, ...]:
        raise NotImplementedError

    def vehicle_type(self, vehicle: str) -> tuple[str, float]:
        """Its vehicle class and its length."""
        raise NotImplementedError

    def close(self) -> None:
        """Called once, when its episode is over."""
