"""Samples of the running vehicles, cheap to take. Positions in the plane are worked out later."""

from trafficgym.core.driving.idm import real
from trafficgym.core.measure.state import SampleBuffer
from trafficgym.core.meso.queues import line_up
from trafficgym.core.occupancy import rear
from trafficgym.core.state import State
from trafficgym.jit import entry, kernel


@kernel
def _lateral_offset(s: State, v: int) -> float:
    car = s.vehicles[v]
    done = real(s.tick - car.lane_change.start) / real(car.lane_change.end - car.lane_change.start)
    return car.lane_change.lateral * (1.0 - done * done * (3.0 - 2.0 * done))


@kernel
def _add_queued(s: State, lane: int, buffer: SampleBuffer) -> None:
    line_up(s, lane)
    t = s.meso.queues[lane].head
    for _ in range(s.meso.queues[lane].count):
        queued, sample = s.meso.vehicles[t], buffer.samples[buffer.used]
        sample.trip, sample.speed, sample.d = t, queued.speed, 0.0
        sample.segment = sample.rear_segment = lane
        sample.s, sample.rear_s = queued.position, queued.position - queued.length
        buffer.used += 1
        t = queued.behind


@entry
def add_frame(s: State, buffer: SampleBuffer) -> bool:
    """Returns False, having done nothing, if the buffer is full. Queued vehicles come last."""
    if buffer.frames == len(buffer.ends) or buffer.used + s.count + s.meso.count > len(
        buffer.samples
    ):
        return False
    for v in range(1, s.count + 1):
        car, sample = s.vehicles[v], buffer.samples[buffer.used + v - 1]
        p, x = car.rear, s.driving.x[v]
        while p != car.here and rear(s, s.occupancies[s.occupancies[p].onward]) > 0.0:
            p = s.occupancies[p].onward
        here, under_rear = s.occupancies[car.here], s.occupancies[p]
        sample.trip, sample.speed = car.trip, s.driving.speed[v]
        sample.segment, sample.s = here.segment, x - here.origin
        sample.rear_segment, sample.rear_s = under_rear.segment, x - under_rear.origin - car.length
        sample.d = _lateral_offset(s, v) if car.lane_change.shadow else 0.0
    links = len(s.signals.colours)
    for link in range(links):
        buffer.colours[buffer.frames * links + link] = s.signals.colours[link]
    buffer.used += s.count
    for lane in range(len(s.meso.queues)):
        _add_queued(s, lane, buffer)
    buffer.ends[buffer.frames] = buffer.used
    buffer.frames += 1
    buffer.due += buffer.period
    return True
