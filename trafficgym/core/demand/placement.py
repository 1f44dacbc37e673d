"""Puts a new vehicle, with its driver, on a lane: only into a gap that exists."""

import math

from trafficgym.core import draws
from trafficgym.core.demand.routing import REROUTE_PERIOD
from trafficgym.core.demand.state import ARRIVE, AT_BASE, AT_END, AT_RANDOM, NO_EXIT
from trafficgym.core.demand.stops import stop_position
from trafficgym.core.draws import normal, uniform
from trafficgym.core.driving.idm import FIRM, desired_speed, reach, real, ticks_in
from trafficgym.core.driving.lane_change import last_chance, schedule_lane_check
from trafficgym.core.driving.merging import TIGHTEST, followers_cope, leader_before
from trafficgym.core.driving.progress import clear_vehicle
from trafficgym.core.junctions.claims import row_of
from trafficgym.core.junctions.clusters import may_join
from trafficgym.core.junctions.room_beyond import SHORT
from trafficgym.core.measure.totals import adopt_segment
from trafficgym.core.model import FAR, NEVER, ConflictKind
from trafficgym.core.occupancy import (
    find_follower,
    lane_plan,
    list_claim,
    occupy,
    rear,
    revoke_from,
    stop_line_for,
    wake,
)
from trafficgym.core.signals.colours import Colour
from trafficgym.core.state import State
from trafficgym.jit import kernel, subroutine

KEEPING_UP = 0.9  # of the leader's speed: a trip waits rather than crawl into fast traffic
FASTEST, ANY_SPEED = -1.0, -2.0  # the fastest that is safe; and that, even if it is a crawl
GENTLE_BRAKING = 2.0  # m/s2 that a departure may cost anyone else
REDRAWS = 64  # of a speed factor outside its bounds
LONGEST_TAIL = 3  # junctions that a new body may lie across


@kernel
def try_to_place(s: State, t: int, lane: int, position: float, speed: float) -> bool:
    """If there is a gap, the trip takes the last index. The caller opens its totals."""
    segment_state, driver = s.segments[lane], s.model.drivers[s.demand.trips[t].driver]
    follower = find_follower(s, lane, position, 0)
    leader = s.occupancies[leader_before(s, lane, follower)]
    gap = rear(s, leader) - position if leader.vehicle else FAR
    if gap < driver.min_gap and s.driving.speed[leader.vehicle] == 0.0:
        segment_state.entry.retry = s.tick + s.second
    if gap < max(driver.min_gap, TIGHTEST):
        return False
    if position - driver.length <= segment_state.blocked_at <= position:
        return False

    v, leg = s.count + 1, s.demand.trip_states[t].leg
    _draw_driver(s, v, t, lane)
    ahead = (
        min(
            stop_line_for(s, v, lane),
            segment_state.blocked_at if segment_state.blocked_at > position else FAR,
        )
        - position
    )
    exit = lane_plan(s, leg, lane).exit
    if exit == NO_EXIT and stop_position(s, leg, lane) < FAR:
        ahead = min(ahead, stop_position(s, leg, lane) - position)
    elif exit == NO_EXIT:
        ahead = min(ahead, last_chance(s, lane) - s.model.longest - 6.0 - position)
    elif exit == ARRIVE and segment_state.blocked_at == FAR:
        ahead = FAR
    elif segment_state.head == 0 and segment_state.blocked_at == FAR:
        ahead += _open_way(s, v, leg, lane)
    safe = _safe_speed(s, v, gap, s.driving.speed[leader.vehicle])
    wanted = min(
        s.driving.target_speed[v] if speed < 0.0 else speed,
        _safe_speed(s, v, ahead + s.driving.min_gap[v], 0.0),
    )
    s.driving.speed[v] = min(wanted, safe)
    back = position - driver.length
    if (
        (speed != ANY_SPEED and safe < min(wanted, KEEPING_UP * s.driving.speed[leader.vehicle]))
        or not followers_cope(s, v, lane, back, follower, GENTLE_BRAKING)
        or not _is_free_behind(s, v, lane, back)
        or not may_join(s, v, leg, lane, follower, _overhangs(s, lane, back))
    ):
        clear_vehicle(s, v)
        return False
    _enter(s, v, t, lane, position, follower)
    return True


@subroutine
def _open_way(s: State, v: int, leg: int, lane: int) -> float:
    """How much further than the line of its first lane a new vehicle is sure to get at full speed:
    through empty junctions where it has priority, and along empty lanes."""
    if len(s.model.crosswalks) or len(s.model.barriers) or len(s.meso.queues):
        return 0.0  # a person, a train or a vehicle from a queue may come into the way
    start, further, speed = -stop_line_for(s, v, lane), 0.0, s.driving.target_speed[v]
    while start < reach(s, v, speed):
        c = lane_plan(s, leg, lane).exit
        if c < 0 or not _is_open(s, c):
            break
        preference, target = s.vehicles[v].preference, s.model.segments[c].target
        if min(desired_speed(s, preference, c), desired_speed(s, preference, target)) < speed:
            break
        start += s.model.segments[lane].length + s.model.segments[c].length
        leg, lane = leg + 1, target
        if lane_plan(s, leg, lane).exit == NO_EXIT or s.routing.legs[leg].stop != 0:
            break
        if s.model.segments[lane].length > SHORT or lane_plan(s, leg, lane).exit == ARRIVE:
            further = start + stop_line_for(s, v, lane)  # a grant can end here
    return further


@kernel
def _is_open(s: State, c: int) -> bool:
    connector = s.model.segments[c]
    beyond = s.segments[connector.target]
    return (
        s.segments[c].colour == Colour.GO
        and connector.link < 0
        and s.junctions.claims[connector.junction] == 0
        and beyond.tail == 0
        and beyond.blocked_at == FAR
        and beyond.entry.count == 0
        and not s.routing.loads[connector.road].is_closed
    )


@kernel
def _overhang(s: State, lane: int) -> float:
    """How far the conflicts of the junction before it reach into a lane."""
    connector = s.model.segments[s.model.segments[lane].upstream]
    return connector.clear - connector.length - 0.001


@kernel
def start_position(s: State, t: int, lane: int, wanted: float) -> float:
    """Of the front. The body is kept on the lane, where the lane is long enough."""
    segment, driver = s.model.segments[lane], s.model.drivers[s.demand.trips[t].driver]
    end = max(
        segment.long_stop_line if driver.size else segment.stop_line, 0.5 * min(segment.length, 0.1)
    )
    leg = s.demand.trip_states[t].leg
    if stop_position(s, leg, lane) < FAR:
        end = min(end, max(stop_position(s, leg, lane), min(driver.length, 0.5 * end)))
    elif lane_plan(s, leg, lane).exit == NO_EXIT:
        end = max(
            last_chance(s, lane) - s.model.longest - 6.0,
            min(driver.length + 7.0, last_chance(s, lane) - 0.5),
        )
    start = min(
        driver.length + (max(_overhang(s, lane), 0.0) if segment.upstream >= 0 else 0.0), end
    )
    if wanted == AT_RANDOM:
        return start + (end - start) * uniform(s.seed, t, draws.POSITION + s.tick)
    if wanted == AT_BASE:
        return start
    return max(start, min(wanted if wanted >= 0.0 else segment.length + wanted, end))


@kernel
def _safe_speed(s: State, v: int, gap: float, lead_speed: float) -> float:
    """The speed at which IDM's desired gap equals `gap`."""
    spare = gap - s.driving.min_gap[v]
    if spare <= 0.0:
        return 0.0
    braking = max(s.driving.braking[v], 0.5 / FIRM)
    linear = s.driving.headway[v] - lead_speed * braking
    return min(
        (math.sqrt(linear * linear + 4.0 * braking * spare) - linear) * 0.5 / braking, gap * s.rate
    )


@kernel
def _overhangs(s: State, lane: int, back: float) -> bool:
    return s.model.segments[lane].upstream >= 0 and back < _overhang(s, lane)


@kernel
def _is_free_behind(s: State, v: int, lane: int, back: float) -> bool:
    """Whether there is room for a tail at `back`, which may reach through junctions upstream."""
    for _ in range(LONGEST_TAIL):
        if not _overhangs(s, lane, back):
            break
        c = s.model.segments[lane].upstream
        if not _is_junction_free(s, v, c):
            return False
        back += s.model.segments[c].length
        if back >= 0.0:
            break
        lane = s.model.segments[c].source
        back += s.model.segments[lane].length
        if not followers_cope(s, v, lane, back, s.segments[lane].head, GENTLE_BRAKING):
            return False
    return True


@kernel
def _lay_tail(s: State, v: int) -> None:
    """Take occupancies upstream for a tail that reaches there, so that others see it."""
    car = s.vehicles[v]
    for _ in range(LONGEST_TAIL):
        hindmost = s.occupancies[car.rear]
        if not _overhangs(s, hindmost.segment, rear(s, hindmost)):
            return
        c = s.model.segments[hindmost.segment].upstream
        _extend_back(s, v, c, 0)
        s.junctions.tickets += 1
        list_claim(s, car.rear, s.junctions.tickets)
        if rear(s, s.occupancies[car.rear]) >= 0.0:
            return
        lane = s.model.segments[c].source
        _extend_back(s, v, lane, s.segments[lane].head)
        s.occupancies[car.rear].exit = c


@kernel
def _extend_back(s: State, v: int, segment: int, behind: int) -> None:
    car = s.vehicles[v]
    hindmost = s.occupancies[car.rear]
    p = occupy(s, v, segment, hindmost.origin - s.model.segments[segment].length, -1, behind)
    s.occupancies[p].onward, hindmost.previous = car.rear, p
    car.rear = p


@kernel
def _is_junction_free(s: State, v: int, c: int) -> bool:
    connector = s.model.segments[c]
    q = s.junctions.claims[connector.junction]
    while q:
        if (
            s.model.conflicts[row_of(s, v, connector) + s.occupancies[q].column].kind
            != ConflictKind.APART
        ):
            return False
        q = s.occupancies[q].next_claim
    return True


@kernel
def _vary(s: State, t: int, purpose: int, mean: float, spread: float) -> float:
    return mean * max(1.0 + spread * normal(s.seed, t, purpose), 0.3) if spread > 0.0 else mean


@kernel
def _speed_factor(s: State, t: int) -> float:
    """The trip's own, or one from a normal distribution that is cut off at the class's bounds."""
    if s.demand.trips[t].speed_factor > 0.0:
        return s.demand.trips[t].speed_factor
    driver = s.model.drivers[s.demand.trips[t].driver]
    mean, low, high = driver.speed_factor, driver.min_speed_factor, driver.max_speed_factor
    for attempt in range(REDRAWS):
        purpose = draws.SPEED_AGAIN + attempt if attempt else draws.SPEED
        factor = _vary(s, t, purpose, mean, driver.speed_spread / mean)
        if low <= factor <= high:
            return factor
    return min(max(mean, low), high)


@kernel
def _draw_driver(s: State, v: int, t: int, lane: int) -> None:
    s.vehicles[v], s.sensing[v] = s.vehicles[0], s.sensing[0]
    car, driver = s.vehicles[v], s.model.drivers[s.demand.trips[t].driver]
    car.trip, car.driver, car.size = t, s.demand.trips[t].driver, driver.size
    car.length, s.measuring.is_no_car[v] = driver.length, driver.is_no_car
    car.has_stops = (
        s.demand.trips[t].arrival != AT_END or s.routing.legs[s.demand.trip_states[t].leg].stop != 0
    )
    car.preference.dawdle = driver.dawdle
    car.preference.speed_factor = _speed_factor(s, t)
    car.preference.max_speed = min(
        driver.max_speed, car.preference.speed_factor * driver.desired_max_speed
    )
    car.decel = min(_vary(s, t, draws.DECEL, driver.decel, driver.spread), FIRM)
    car.stopping = 0.5 / car.decel
    car.critical_gap = _vary(s, t, draws.CRITICAL, driver.critical_gap, driver.spread)
    s.driving.accel[v] = _vary(s, t, draws.ACCEL, driver.accel, driver.spread)
    s.driving.engine[v] = s.driving.accel[v] * driver.engine
    s.driving.headway[v] = _vary(s, t, draws.HEADWAY, driver.headway, driver.spread)
    s.driving.min_gap[v] = max(driver.min_gap, TIGHTEST)
    s.driving.braking[v] = 0.5 / math.sqrt(s.driving.accel[v] * car.decel)
    s.driving.target_speed[v] = desired_speed(s, car.preference, lane)


@kernel
def _enter(s: State, v: int, t: int, lane: int, position: float, follower: int) -> None:
    car, trip_state = s.vehicles[v], s.demand.trip_states[t]
    s.count += 1
    s.driving.x[v] = s.sensing[v].counted_x = s.gridlock.still_at[v] = position
    car.rear = car.here = car.last = occupy(s, v, lane, 0.0, trip_state.leg, follower)
    if s.occupancies[car.here].exit != ARRIVE:
        revoke_from(s, follower)
    _lay_tail(s, v)
    adopt_segment(s, v)
    s.sensing[v].counted_tick = s.gridlock.still_since[v] = s.tick
    trip_state.vehicle = v
    car.rerouting.tick = NEVER
    car.rerouting.is_regular = (
        s.routing.reroute_share > 0.0
        and uniform(s.seed, t, draws.REROUTES) < s.routing.reroute_share
    )
    if car.rerouting.is_regular or s.routing.closures > 0:
        period = real(ticks_in(s, REROUTE_PERIOD)) if s.routing.closures == 0 else 0.0
        car.rerouting.tick = s.tick + int(period * uniform(s.seed, t, draws.STAGGER))
    schedule_lane_check(s, v)
    s.lane_changing.is_due[v] = 0
    wake(s, v)
