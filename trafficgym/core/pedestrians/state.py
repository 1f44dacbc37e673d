"""What the pedestrian layer keeps."""

from enum import IntEnum

from trafficgym.jit import Doubles, Group, Ints, Row, Table


class Activity(IntEnum):
    WALKING = 0  # to the next crosswalk
    WAITING = 1  # at its kerb
    CROSSING = 2
    DONE = 3


class Outing(Row):
    """One person's departure."""

    tick: int
    leg: int  # the first of the walk
    speed: float  # the mean of the flow


class Person(Row):
    activity: Activity
    leg: int
    speed: float
    since: int  # the tick at which it got to the kerb, or will
    position: float  # m along the crosswalk, in its own direction
    delay: int  # ticks of standing
    longest: int  # at one kerb


class ZoneState(Row):
    """The last ticks at which somebody was about to enter a zone, or in it; and was in it."""

    near: int
    inside: int


class PedestrianState(Group):
    shared = frozenset({"outings"})

    outings: Table[Outing]
    people: Table[Person]  # by outing
    next_outing: int
    active: Ints  # those who have set out and have a crosswalk to come
    active_count: int
    free_at: Doubles  # by crosswalk, the tick at which the next may step off
    zones: Table[ZoneState]
