"""Timed stops, and trips that end before their last road does.

A route is planned from stop to stop. On the last leg before one, no lane has an exit, so a vehicle
asks for no junction until it has dwelt and taken up the next part of its route. Dwelling counts as
free time: it is neither waiting nor delay.
"""

from trafficgym.core import draws
from trafficgym.core.demand.state import ARRIVE, AT_END, AT_RANDOM
from trafficgym.core.driving.idm import LINE_MARGIN, PULL_AWAY, can_stop, ticks_in
from trafficgym.core.driving.lane_change import SHORT_OF_THE_END, last_chance, schedule_lane_check
from trafficgym.core.driving.state import WAITING_SPEED
from trafficgym.core.measure.totals import adopt_segment, update_totals
from trafficgym.core.model import FAR
from trafficgym.core.occupancy import ends_at_stop, front, lane_plan, next_in_line, wake
from trafficgym.core.state import Occupancy, State
from trafficgym.jit import kernel, optional

NEAR = 1.5  # m short of its place, within which a standing vehicle has reached its stop
# Of its minimum gap: for less, nobody pulls away. A twentieth is to spare.
DEAD_BAND = 1.05 * (1.0 - PULL_AWAY) ** -0.5 - 1.0
CHANGING = 10.0  # m of lane behind it, without which a vehicle might not be free to change lane
PATIENCE = 120.0  # s, after which a driver who cannot get onto its lane makes the stop beside it


@kernel
def arrival_position(s: State, t: int, lane: int) -> float:
    wanted, length = s.demand.trips[t].arrival, s.model.segments[lane].length
    if wanted == AT_END:
        return length
    if wanted == AT_RANDOM:
        return length * draws.uniform(s.seed, t, draws.ARRIVAL)
    return min(wanted, length) if wanted > 0.0 else max(length + wanted, 0.0)


@kernel
def stop_position(s: State, leg: int, lane: int) -> float:
    """Of the front; FAR unless the leg ends at a stop that may be made on this lane."""
    if not ends_at_stop(s, leg) or s.model.segments[lane].is_connector:
        return FAR
    if lane_plan(s, leg, lane).shift != 0:
        return FAR
    stop, end = s.routing.stops[s.routing.legs[leg].stop], last_chance(s, lane) - SHORT_OF_THE_END
    if lane_plan(s, stop.onward, lane).shift > 0:  # it has yet to move inward; see `change_line`
        end = max(end - s.model.longest - CHANGING, 0.5 * end)
    return min(stop.position, end)


@kernel
def _wait_beside(s: State, v: int, last: Occupancy) -> float:
    """On another lane, a driver waits for a gap abreast of the stop."""
    if not ends_at_stop(s, last.leg) or s.model.segments[last.segment].is_connector:
        return FAR
    position = s.routing.stops[s.routing.legs[last.leg].stop].position
    line = last.origin + max(position, s.vehicles[v].length + CHANGING)
    s.driving.wake_tick[v] = 0
    return line if can_stop(s.driving.speed[v], line - s.driving.x[v]) else FAR


@optional
def mind_stop(s: State, v: int) -> float:
    """The odometer reading to halt at, or FAR. One who is too late for it brakes regardless."""
    car = s.vehicles[v]
    last = s.occupancies[car.last]
    if last.exit == ARRIVE and not s.model.segments[last.segment].is_connector:
        end = last.origin + arrival_position(s, car.trip, last.segment)
        s.driving.wake_x[v] = min(s.driving.wake_x[v], end)
    line = last.origin + stop_position(s, last.leg, last.segment)
    if line > 0.5 * FAR:
        return _wait_beside(s, v, last)
    s.driving.wake_tick[v] = 0
    if can_stop(s.driving.speed[v], line - s.driving.x[v]):
        return line
    if car.here == car.last:
        s.driving.max_accel[v] = min(s.driving.max_accel[v], -car.decel)
    return FAR


@kernel
def _has_reached(s: State, v: int, last: Occupancy) -> bool:
    """One who queues within the stopping place dwells there. If the place is at the very start of
    a lane, the front may not have got onto that."""
    if s.driving.speed[v] >= WAITING_SPEED or not ends_at_stop(s, last.leg):
        return False
    position = stop_position(s, last.leg, last.segment)
    stop = s.routing.stops[s.routing.legs[last.leg].stop]
    near = max(NEAR, LINE_MARGIN + DEAD_BAND * s.driving.min_gap[v])
    if position < FAR:
        return front(s, last) >= min(position - near, stop.start + s.vehicles[v].length)
    if s.model.segments[last.segment].is_connector or s.driving.waited[v] < ticks_in(s, PATIENCE):
        return False
    furthest = last_chance(s, last.segment) - s.model.longest - CHANGING
    return front(s, last) >= min(stop.position - near, furthest)


@kernel
def _begin_dwell(s: State, t: int, leg: int) -> None:
    stop = s.routing.stops[s.routing.legs[leg].stop]
    s.demand.dwells[t].end = max(
        s.tick + ticks_in(s, stop.duration), s.demand.trips[t].tick + ticks_in(s, stop.until)
    )


@optional
def serve_stop(s: State, v: int) -> bool:
    """Follows each move of a vehicle that is awake. Returns whether it is to park."""
    car = s.vehicles[v]
    last, trip_state = s.occupancies[car.last], s.demand.trip_states[car.trip]
    stop = s.routing.stops[s.routing.legs[last.leg].stop]
    if car.is_dwelling:
        follower, checks = s.occupancies[last.behind].vehicle, s.lane_changing.check_tick
        if follower != 0 and s.occupancies[s.vehicles[follower].here].segment == last.segment:
            checks[follower] = min(checks[follower], s.tick + s.second)  # it may want to pass
        if s.demand.dwells[car.trip].counted < s.tick:
            s.driving.waited[v] -= s.driving.speed[v] < WAITING_SPEED
            s.sensing[v].counted_tick += 1
            trip_state.free_time += s.dt
    elif _has_reached(s, v, last):
        if stop.is_parking:
            return True
        update_totals(s, v, s.driving.x[v])
        _begin_dwell(s, car.trip, last.leg)
        car.is_dwelling = car.is_held = True
        s.measuring.was_moving[v] = False  # so that this counts as no stop
    else:
        return False
    s.gridlock.still_since[v] = s.demand.dwells[car.trip].counted = s.tick
    if s.tick >= s.demand.dwells[car.trip].end:
        car.is_dwelling, car.is_held = False, car.is_broken_down
        last.leg = stop.onward
        last.exit = lane_plan(s, last.leg, last.segment).exit
        wake(s, s.occupancies[next_in_line(s, last.behind)].vehicle)
        adopt_segment(s, v)
        schedule_lane_check(s, v)
    return False


@kernel
def park(s: State, t: int, leg: int, lane: int, position: float) -> None:
    """List a trip as off the road at the stop that ends a leg. The caller takes it off its lane."""
    trip_state, dwell = s.demand.trip_states[t], s.demand.dwells[t]
    _begin_dwell(s, t, leg)
    trip_state.leg = s.routing.stops[s.routing.legs[leg].stop].onward
    trip_state.is_parked, dwell.lane, dwell.position = True, lane, position
    trip_state.next_waiting, s.demand.first_parked = s.demand.first_parked, t
    s.demand.parked += 1
