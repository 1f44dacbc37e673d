"""Books each vehicle's waiting and delay, and points it at the sensors that should see it."""

from trafficgym.core.driving.idm import real
from trafficgym.core.occupancy import step_of
from trafficgym.core.state import State
from trafficgym.jit import kernel


@kernel
def desired_speed(s: State, v: int, segment: int) -> float:
    car = s.vehicles[v]
    return min(car.max_speed, car.speed_factor * s.live[segment].limit)


@kernel
def cruising_speed(desired: float, dawdle: float) -> float:
    return max(desired - dawdle, 0.75 * desired)


@kernel
def settle(s: State, v: int, x: float) -> None:
    """Book all that has happened up to an odometer reading."""
    car = s.vehicles[v]
    ticks, waited, free_time = s.tick - car.lane_tick, s.waited[v], (x - car.mark) / car.desired
    book_waiting(s, car.trip, car.charged_to, waited - car.lane_waited, waited, car.is_on_gate)
    book_time(s, car.trip, car.delayed_by, ticks, free_time, car.is_on_gate)
    car.mark, car.lane_waited, car.lane_tick = x, waited, s.tick


@kernel
def book_waiting(s: State, trip: int, sensor: int, more: int, so_far: int, on_gate: bool) -> None:
    """`so_far` is the whole wait for this signal."""
    record, ledger = s.records[trip], s.ledgers[sensor]
    record.waited += more
    record.queued += more if on_gate else 0
    ledger.waited += more
    record.longest, ledger.longest = max(record.longest, so_far), max(ledger.longest, so_far)


@kernel
def book_time(
    s: State, trip: int, sensor: int, ticks: int, free_time: float, on_gate: bool
) -> None:
    record = s.records[trip]
    record.free_time += free_time
    s.ledgers[sensor].delay += real(ticks) * s.dt - free_time
    if on_gate:
        record.approach += ticks
        record.was_seen = True


@kernel
def pass_signal(s: State, v: int, lane: int) -> None:
    s.ledgers[s.model.segments[lane].sensor].passed += 1
    s.waited[v] = s.vehicles[v].lane_waited = s.vehicles[v].entry_wait = 0


@kernel
def aim(s: State, v: int) -> None:
    """Take up the limit and the sensors of the segment under the front. Follows `settle`."""
    car = s.vehicles[v]
    here = s.places[car.here]
    segment = s.model.segments[here.segment]
    lane = segment.target if segment.is_connector else here.segment
    step = step_of(s, here.leg, lane)
    car.desired = desired_speed(s, v, here.segment)
    car.is_on_gate = segment.is_gate
    car.charged_to = step.charged_to
    car.delayed_by = (
        step.charged_to if segment.link < 0 else s.model.segments[segment.source].sensor
    )
    car.seen_by = step.seen_by if segment.link < 0 else 0
    car.exit_sensor = 0 if segment.is_gate else segment.sensor
    car.line_at = here.origin + step.to_line + (segment.length if segment.is_connector else 0.0)
