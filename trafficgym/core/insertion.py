"""Trips fall due, queue at a lane, and enter when there is a gap. None is ever dropped.
Riders return from the queue model by the same test."""

import math

from trafficgym.core import draws
from trafficgym.core.accounts import aim, desired_speed
from trafficgym.core.draws import normal, uniform
from trafficgym.core.heap import pop, push
from trafficgym.core.idm import FIRM, real
from trafficgym.core.jit import kernel, subroutine
from trafficgym.core.lane_change import last_chance, plan_pondering
from trafficgym.core.merging import TIGHTEST, followers_cope, leader_before
from trafficgym.core.model import APART, FAR, NEVER
from trafficgym.core.places import (
    find_follower,
    hold_for,
    list_claim,
    rear,
    revoke_from,
    step_of,
    take_place,
    wake,
)
from trafficgym.core.progress import clear_slot
from trafficgym.core.queues import desired_on, is_coarse, is_full, lane_for, leave, settle_rider
from trafficgym.core.routing import QUEUE_CM, REROUTE_PERIOD, SPARE, better_route, meets_closure
from trafficgym.core.state import (
    ARRIVE,
    AT_BASE,
    AT_RANDOM,
    FIRST_LANE,
    NO_EXIT,
    RANDOM_LANE,
    State,
)
from trafficgym.core.yielding import row_of

KEEPING_UP = 0.9  # of the leader's speed: a trip waits rather than crawl into fast traffic
FASTEST = -1.0  # in place of a speed: the fastest that is safe
GENTLE_BRAKING = 2.0  # m/s2 that a departure may cost anyone else


@kernel
def queue_due_trips(s: State) -> bool:
    """Returns False if a new route found no space."""
    while s.next_trip < len(s.trips) and s.trips[s.next_trip].tick <= s.tick:
        t = s.next_trip
        trip, record = s.trips[t], s.records[t]
        leg = trip.leg
        if trip.is_routed or (s.closures > 0 and meets_closure(s, leg)):
            leg = better_route(s, t, leg, -1, False)
            if leg == SPARE:
                return False
        lane = _choose_lane(s, t, leg)
        live, ledger = s.live[lane], s.ledgers[step_of(s, leg, lane).charged_to]
        record.leg = leg
        if live.waiting:
            s.records[live.last_waiting].next_waiting = t
        else:
            live.first_waiting, live.retry = t, s.tick
            s.entrances[s.entrance_count] = lane
            s.entrance_count += 1
        live.last_waiting = t
        live.waiting += 1
        ledger.backlog += 1
        ledger.backlog_ticks += trip.tick
        s.next_trip += 1
    return True


@kernel
def _choose_lane(s: State, t: int, leg: int) -> int:
    rule, road = s.trips[t].lane, s.model.roads[s.legs[leg].road]
    if rule >= 0 and step_of(s, leg, road.first_lane + rule).cost < FAR:
        return road.first_lane + rule
    class_bit = s.model.drivers[s.trips[t].driver].class_bit
    best, best_rank = road.first_lane, 2.0 * FAR
    for lane in range(road.first_lane, road.first_lane + road.lanes):
        step, live = step_of(s, leg, lane), s.live[lane]
        if not s.model.segments[lane].allowed & class_bit:
            continue
        rank = 0.0
        if step.cost >= FAR:
            rank = FAR
        elif rule != FIRST_LANE:  # among the lanes that need no change: by lot, or the emptiest
            rank = 1000.0 * (step.cost if road.is_short else real(abs(step.shift)))
            rank += 0.5 * uniform(s.seed, t, draws.LANE + (lane << 8))
            if rule != RANDOM_LANE:
                rank += min(real(live.waiting) + real(live.load) / QUEUE_CM, 999.0)
        if rank < best_rank:
            best, best_rank = lane, rank
    return best


@kernel
def insert(s: State) -> None:
    """Each lane admits its first waiting trip, at most. Earlier trips go first."""
    for i in range(s.entrance_count):
        live = s.live[s.entrances[i]]
        if live.retry <= s.tick:
            # The slot carries the lane through the heap.
            s.records[live.first_waiting].slot = -s.entrances[i]
            push(s, 0, live.first_waiting)
    emptied = False
    while s.heap_size:
        t = pop(s)
        lane = -s.records[t].slot
        s.records[t].slot = 0
        if _try_to_enter(s, t, lane):
            live = s.live[lane]
            live.first_waiting = s.records[t].next_waiting
            live.waiting -= 1
            emptied |= live.waiting == 0
    if emptied:
        kept = 0
        for i in range(s.entrance_count):
            s.entrances[kept] = s.entrances[i]
            kept += s.live[s.entrances[i]].waiting > 0
        s.entrance_count = kept


@kernel
def _try_to_enter(s: State, t: int, lane: int) -> bool:
    trip, record = s.trips[t], s.records[t]
    if trip.position == AT_RANDOM:
        s.live[lane].retry = s.tick + s.second
    if s.loads[s.model.segments[lane].road].is_closed:
        return False
    if is_coarse(s, lane) and is_full(s, lane_for(s, record.leg, lane), 0.01 * QUEUE_CM):
        return False
    if not _try_to_place(s, t, lane, _position(s, t, lane, trip.position), trip.speed):
        return False
    v, waited = s.count, s.tick - trip.tick
    ledger = s.ledgers[s.vehicles[v].charged_to]
    ledger.backlog -= 1
    ledger.backlog_ticks -= trip.tick
    ledger.waited += waited
    ledger.delay += real(waited) * s.dt
    s.waited[v] = s.vehicles[v].lane_waited = record.waited = waited
    record.entered = s.tick + 1
    return True


@subroutine
def try_to_return(s: State, lane: int) -> bool:
    """The first rider of a detailed lane takes the gap at its goal, if there is one."""
    t = s.queues[lane].head
    rider = s.riders[t]
    wanted = _position(s, t, lane, rider.goal)
    leader = s.places[leader_before(s, lane, find_follower(s, lane, wanted - rider.length, 0))]
    if leader.vehicle:
        wanted = max(min(wanted, rear(s, leader) - rider.space + rider.length), 0.0)
    if not _try_to_place(s, t, lane, _position(s, t, lane, wanted), FASTEST):
        return False
    v = s.count
    rider.free_left += (s.x[v] - rider.goal) / desired_on(s, rider, lane)
    settle_rider(s, t)
    s.waited[v] = s.vehicles[v].lane_waited = rider.waited
    leave(s, lane)
    return True


@kernel
def _try_to_place(s: State, t: int, lane: int, position: float, speed: float) -> bool:
    """If there is a gap, the trip takes the last slot. The caller opens its accounts."""
    segment, live = s.model.segments[lane], s.live[lane]
    driver = s.model.drivers[s.trips[t].driver]
    follower = find_follower(s, lane, position, 0)
    leader = s.places[leader_before(s, lane, follower)]
    gap = rear(s, leader) - position if leader.vehicle else FAR
    if gap < driver.min_gap and s.speed[leader.vehicle] == 0.0:
        live.retry = s.tick + s.second
    if gap < max(driver.min_gap, TIGHTEST):
        return False
    if position - driver.length <= live.blocked_at <= position:
        return False

    v = s.count + 1
    _draw_driver(s, v, t, lane)
    ahead = (
        min(hold_for(s, v, lane), live.blocked_at if live.blocked_at > position else FAR) - position
    )
    exit = step_of(s, s.records[t].leg, lane).exit
    if exit == NO_EXIT:
        ahead = min(ahead, last_chance(s, lane) - s.model.longest - 6.0 - position)
    elif exit == ARRIVE and live.blocked_at == FAR:
        ahead = FAR
    safe = _safe_speed(s, v, gap, s.speed[leader.vehicle])
    wanted = min(s.top[v] if speed < 0.0 else speed, _safe_speed(s, v, ahead + s.min_gap[v], 0.0))
    s.speed[v] = min(wanted, safe)
    back = position - driver.length
    overhangs = segment.source >= 0 and back < _overhang(s, lane)
    if (
        safe < min(wanted, KEEPING_UP * s.speed[leader.vehicle])
        or not followers_cope(s, v, lane, back, follower, GENTLE_BRAKING)
        or (overhangs and not _is_junction_free(s, v, segment.source))
    ):
        clear_slot(s, v)
        return False
    _enter(s, v, t, lane, position, follower, overhangs)
    return True


@kernel
def _overhang(s: State, lane: int) -> float:
    """How far the conflicts of the junction before it reach into a lane."""
    connector = s.model.segments[s.model.segments[lane].source]
    return connector.clear - connector.length - 0.001


@kernel
def _position(s: State, t: int, lane: int, wanted: float) -> float:
    """Of the front. The body is kept on the lane, where the lane is long enough."""
    segment, driver = s.model.segments[lane], s.model.drivers[s.trips[t].driver]
    end = max(segment.long_hold if driver.size else segment.hold, 0.5 * min(segment.length, 0.1))
    if step_of(s, s.records[t].leg, lane).exit == NO_EXIT:
        end = max(
            last_chance(s, lane) - s.model.longest - 6.0,
            min(driver.length + 7.0, last_chance(s, lane) - 0.5),
        )
    start = min(driver.length + (max(_overhang(s, lane), 0.0) if segment.source >= 0 else 0.0), end)
    if wanted == AT_RANDOM:
        return start + (end - start) * uniform(s.seed, t, draws.POSITION + s.tick)
    if wanted == AT_BASE:
        return start
    return max(start, min(wanted if wanted >= 0.0 else segment.length + wanted, end))


@kernel
def _safe_speed(s: State, v: int, gap: float, lead_speed: float) -> float:
    """The speed at which IDM's desired gap equals `gap`."""
    spare = gap - s.min_gap[v]
    if spare <= 0.0:
        return 0.0
    braking = max(s.braking[v], 0.5 / FIRM)
    linear = s.headway[v] - lead_speed * braking
    return min(
        (math.sqrt(linear * linear + 4.0 * braking * spare) - linear) * 0.5 / braking, gap * s.rate
    )


@kernel
def _is_junction_free(s: State, v: int, c: int) -> bool:
    connector = s.model.segments[c]
    q = s.claims[connector.junction]
    while q:
        if s.model.conflicts[row_of(s, v, connector) + s.places[q].column].kind != APART:
            return False
        q = s.places[q].next_claim
    return True


@kernel
def _vary(s: State, t: int, purpose: int, mean: float, spread: float) -> float:
    return mean * max(1.0 + spread * normal(s.seed, t, purpose), 0.3) if spread > 0.0 else mean


@kernel
def _draw_driver(s: State, v: int, t: int, lane: int) -> None:
    s.vehicles[v] = s.vehicles[0]
    car, driver = s.vehicles[v], s.model.drivers[s.trips[t].driver]
    car.trip, car.driver, car.size = t, s.trips[t].driver, driver.size
    car.length, car.max_speed, car.dawdle = driver.length, driver.max_speed, driver.dawdle
    car.speed_factor = _vary(
        s, t, draws.SPEED, driver.speed_factor, driver.speed_spread / driver.speed_factor
    )
    car.decel = min(_vary(s, t, draws.DECEL, driver.decel, driver.spread), FIRM)
    car.stopping = 0.5 / car.decel
    car.critical_gap = _vary(s, t, draws.CRITICAL, driver.critical_gap, driver.spread)
    s.accel[v] = _vary(s, t, draws.ACCEL, driver.accel, driver.spread)
    s.headway[v] = _vary(s, t, draws.HEADWAY, driver.headway, driver.spread)
    s.min_gap[v] = max(driver.min_gap, TIGHTEST)
    s.braking[v] = 0.5 / math.sqrt(s.accel[v] * car.decel)
    s.top[v] = desired_speed(s, v, lane)


@kernel
def _enter(
    s: State, v: int, t: int, lane: int, position: float, follower: int, overhangs: bool
) -> None:
    car, record = s.vehicles[v], s.records[t]
    s.count += 1
    s.x[v] = car.mark = s.still_at[v] = position
    car.rear = car.here = car.last = take_place(s, v, lane, 0.0, record.leg, follower)
    if s.places[car.here].exit != ARRIVE:
        revoke_from(s, follower)
    if overhangs:  # its tail is in the junction behind, where others must see it
        c = s.model.segments[lane].source
        car.rear = take_place(s, v, c, -s.model.segments[c].length, record.leg, 0)
        s.places[car.rear].onward, s.places[car.here].previous = car.here, car.rear
        s.tickets += 1
        list_claim(s, car.rear, s.tickets)
    aim(s, v)
    car.lane_tick = s.still_since[v] = s.tick
    record.slot = v
    car.route_tick = NEVER
    car.reroutes = s.reroute_share > 0.0 and uniform(s.seed, t, draws.REROUTES) < s.reroute_share
    if car.reroutes or s.closures > 0:
        period = real(REROUTE_PERIOD * s.second) if s.closures == 0 else 0.0
        car.route_tick = s.tick + int(period * uniform(s.seed, t, draws.STAGGER))
    plan_pondering(s, v)
    s.is_pondering[v] = 0
    wake(s, v)
