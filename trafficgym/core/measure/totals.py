"""Adds up each vehicle's waiting and delay, and points it at the sensors that should see it."""

from trafficgym.core.driving.idm import desired_speed, real
from trafficgym.core.measure.sensors import is_connected
from trafficgym.core.occupancy import lane_plan
from trafficgym.core.state import State
from trafficgym.jit import kernel

TOO_SHORT = 5.0  # m: a vehicle that waits for such a lane's light may stand before the lane


@kernel
def update_totals(s: State, v: int, x: float) -> None:
    """Add all that has happened up to an odometer reading."""
    sensing, trip, waited = s.sensing[v], s.vehicles[v].trip, s.driving.waited[v]
    ticks, more = s.tick - sensing.counted_tick, waited - sensing.counted_wait
    free_time = (x - sensing.counted_x) / sensing.free_speed
    add_waiting(s, trip, sensing.charged_to, more, waited, sensing.is_on_approach)
    add_time(s, trip, sensing.delayed_by, ticks, free_time, sensing.is_on_approach)
    sensing.counted_x, sensing.counted_wait, sensing.counted_tick = x, waited, s.tick


@kernel
def add_waiting(
    s: State, trip: int, sensor: int, more: int, so_far: int, on_approach: bool
) -> None:
    """`so_far` is the whole wait for this signal."""
    trip_state, totals = s.demand.trip_states[trip], s.sensor_totals[sensor]
    trip_state.waited += more
    trip_state.queued += more if on_approach else 0
    totals.waited += more
    so_far = min(so_far, trip_state.waited)  # which leaves out a warm-up
    trip_state.longest = max(trip_state.longest, so_far)
    totals.longest = max(totals.longest, so_far)


@kernel
def add_time(
    s: State, trip: int, sensor: int, ticks: int, free_time: float, on_approach: bool
) -> None:
    trip_state = s.demand.trip_states[trip]
    trip_state.free_time += free_time
    s.sensor_totals[sensor].delay += real(ticks) * s.dt - free_time
    if on_approach:
        trip_state.approach += ticks
        trip_state.was_seen = True


@kernel
def count_passing(s: State, trip: int, lane: int) -> None:
    sensor = s.model.segments[lane].sensor
    s.sensor_totals[sensor].passed += 1
    if s.has_sensors:
        s.sensors.lanes[sensor].passed += is_connected(s.sensors, s.seed, trip)


@kernel
def pass_signal(s: State, v: int, lane: int) -> None:
    count_passing(s, s.vehicles[v].trip, lane)
    s.driving.waited[v] = s.sensing[v].counted_wait = s.sensing[v].entry_wait = 0


@kernel
def adopt_segment(s: State, v: int) -> None:
    """Take up the limit and the sensors of the segment under the front. Follows `update_totals`."""
    car, sensing = s.vehicles[v], s.sensing[v]
    here = s.occupancies[car.here]
    segment = s.model.segments[here.segment]
    lane = segment.target if segment.is_connector else here.segment
    plan = lane_plan(s, here.leg, lane)
    car.desired = sensing.free_speed = desired_speed(s, car.preference, here.segment)
    sensing.is_on_approach = segment.is_approach
    sensing.charged_to = plan.charged_to
    sensing.delayed_by = (
        plan.charged_to if segment.link < 0 else s.model.segments[segment.source].sensor
    )
    is_seen = segment.link < 0 or s.model.segments[lane].length < TOO_SHORT
    sensing.seen_by = plan.seen_by if is_seen else 0
    sensing.exit_sensor = 0 if segment.is_approach else segment.sensor
    sensing.line_at = here.origin + plan.to_line + (segment.length if segment.is_connector else 0.0)
