"""Samples of the running vehicles, cheap to take. Positions in the plane are worked out later."""

from trafficgym.core.driving.idm import real
from trafficgym.core.meso.queues import line_up
from trafficgym.core.occupancy import front, rear
from trafficgym.core.state import State
from trafficgym.jit import Bytes, Longs, Row, Struct, Table, entry, kernel


class Sample(Row):
    trip: int
    segment: int  # under its front
    s: float
    rear_segment: int
    rear_s: float
    d: float  # to the left of the lane's centre
    speed: float


class Tape(Struct):
    samples: Table[Sample]
    ends: Longs  # by frame, the number of samples so far
    colours: Bytes  # frames by links
    frames: int
    used: int


@kernel
def _lateral_offset(s: State, v: int) -> float:
    car = s.vehicles[v]
    done = real(s.tick - car.change_start) / real(car.change_end - car.change_start)
    return car.lateral * (1.0 - done * done * (3.0 - 2.0 * done))


@kernel
def _add_riders(s: State, lane: int, tape: Tape) -> None:
    line_up(s, lane)
    t = s.queues[lane].head
    for _ in range(s.queues[lane].count):
        rider, sample = s.riders[t], tape.samples[tape.used]
        sample.trip, sample.speed, sample.d = t, rider.speed, 0.0
        sample.segment = sample.rear_segment = lane
        sample.s, sample.rear_s = rider.position, rider.position - rider.length
        tape.used += 1
        t = rider.behind


@entry
def add_frame(s: State, tape: Tape) -> bool:
    """Returns False, having done nothing, if the tape is full. Riders come last."""
    if tape.frames == len(tape.ends) or tape.used + s.count + s.riding > len(tape.samples):
        return False
    for v in range(1, s.count + 1):
        car, sample = s.vehicles[v], tape.samples[tape.used + v - 1]
        here, under_rear = s.places[car.here], s.places[car.rear]
        while under_rear.onward != 0 and rear(s, s.places[under_rear.onward]) > 0.0:
            under_rear = s.places[under_rear.onward]
        sample.trip, sample.speed = car.trip, s.speed[v]
        sample.segment, sample.s = here.segment, front(s, here)
        sample.rear_segment, sample.rear_s = under_rear.segment, rear(s, under_rear)
        sample.d = _lateral_offset(s, v) if car.shadow else 0.0
    links = len(s.panel.colours)
    for link in range(links):
        tape.colours[tape.frames * links + link] = s.panel.colours[link]
    tape.used += s.count
    for lane in range(len(s.queues)):
        _add_riders(s, lane, tape)
    tape.ends[tape.frames] = tape.used
    tape.frames += 1
    return True
