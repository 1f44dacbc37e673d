"""What right of way, and the search for gridlock, keep."""

from enum import IntEnum
from typing import Annotated

from trafficgym.core.indices import (
    OCCUPANCY,
    VEHICLE,
    ScratchFlags,
    VehicleFloats,
    VehicleInts,
    VehicleLongs,
)
from trafficgym.jit import (
    Along,
    Bytes,
    Group,
    Into,
    Ints,
    Long,
    Row,
    kernel,
)


class Answer(IntEnum):
    """To a request for a junction."""

    GRANTED = 0  # or none is needed yet
    LIGHT = 1
    GAP = 2  # it must give way
    ROOM = 3  # there is none beyond the junction
    BLOCKED = 4  # someone stands in its way


@kernel
def waits_for_traffic(answer: Answer) -> bool:
    return answer != Answer.GRANTED and answer != Answer.LIGHT


@kernel
def is_going_nowhere(answer: Answer) -> bool:
    return answer == Answer.ROOM or answer == Answer.BLOCKED


class Request(Row):
    """One vehicle's, for the junction ahead."""

    answer: Answer  # the last
    asked: int  # the tick of the first refusal
    waits_for: int  # a trip, or -1
    sees_from: float  # the odometer reading from which it can judge gaps, if refused for that
    is_asking: bool  # it is in the heap
    must_recheck: bool  # whether it should give back its claims


class NextIn(Row):
    """The driver who is let into a full lane before the others."""

    trip: int
    until: int  # a tick


class JunctionState(Group):
    claims: Annotated[Ints, Into(OCCUPANCY)]  # by junction, the first of its list
    tickets: int  # the last that was given out
    is_to_ask: ScratchFlags  # by position among the awake
    is_granting: bool  # the tick was interrupted while requests were being granted
    shown: Bytes  # the colours of the signals' connectors, again, where they are quick to compare
    deadlocks_broken: int


class GridlockState(Group):
    still_at: VehicleFloats  # its odometer at the last check, and since when it has stood there
    still_since: VehicleInts
    visit: VehicleLongs  # marks it during a search for rings
    visits: Long
    reached: Annotated[Ints, Along(VEHICLE, indexed=False)]  # in such a search, yet to be followed
    reached_count: int
    next_check: int  # a tick
    checks: int
    since: int  # the tick; 0 until there is a gridlock
    ring: Ints  # the trips in it, and where each stands
    ring_segments: Ints
    ring_size: int
