"""Books each vehicle's waiting and delay, and points it at the sensors that should see it."""

from trafficgym.core.idm import real
from trafficgym.core.jit import kernel
from trafficgym.core.places import step_of
from trafficgym.core.state import State


@kernel
def desired_speed(s: State, v: int, segment: int) -> float:
    car = s.vehicles[v]
    return min(car.max_speed, car.speed_factor * s.live[segment].limit)


@kernel
def settle(s: State, v: int, x: float) -> None:
    """Book all that has happened up to an odometer reading."""
    car = s.vehicles[v]
    record, waited = s.records[car.trip], s.waited[v]
    free_time = (x - car.mark) / car.desired
    record.free_time += free_time
    record.waited += waited - car.lane_waited
    record.longest = max(record.longest, waited)
    if car.is_on_gate:
        record.queued += waited - car.lane_waited
        record.approach += s.tick - car.lane_tick
        record.was_seen = True
    ledger = s.ledgers[car.charged_to]
    ledger.waited += waited - car.lane_waited
    s.ledgers[car.delayed_by].delay += real(s.tick - car.lane_tick) * s.dt - free_time
    ledger.longest = max(ledger.longest, waited)
    car.mark, car.lane_waited, car.lane_tick = x, waited, s.tick


@kernel
def pass_signal(s: State, v: int, lane: int) -> None:
    s.ledgers[s.model.segments[lane].sensor].passed += 1
    s.waited[v] = s.vehicles[v].lane_waited = 0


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
