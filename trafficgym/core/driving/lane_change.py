"""Lane changing: MOBIL, the changes that a route needs, and letting others in.

A vehicle that changes occupies the new lane at once, and keeps a shadow on the old one
until it has slid across.
"""

from trafficgym.core.demand.state import ARRIVE, NO_EXIT, SHADOW
from trafficgym.core.draws import STAGGER, uniform
from trafficgym.core.driving.idm import EMERGENCY, can_stop, hindrance, real, ticks_in, time_to
from trafficgym.core.driving.merging import copes, fits, leader_before
from trafficgym.core.heap import pop, push
from trafficgym.core.junctions.clusters import may_join
from trafficgym.core.measure.totals import adopt_segment, update_totals
from trafficgym.core.model import FAR, NEVER
from trafficgym.core.occupancy import (
    drop_onward,
    ends_at_stop,
    find_follower,
    front,
    lane_plan,
    next_in_line,
    occupy,
    rear,
    revoke_from,
    wake,
)
from trafficgym.core.parallel.sharing import first_part, next_part
from trafficgym.core.parallel.state import SharedStage
from trafficgym.core.state import Occupancy, State
from trafficgym.jit import flagged, kernel, subroutine

SAFE_BRAKING, LAST_CHANCE_BRAKING, POLITE_BRAKING = 4.0, 5.0, 2.5  # m/s2
DURATION = 2.5  # s to slide across, and before the next change
# m and s before the end, for each lane, from which a route's change is due
NOTICE, NOTICE_TIME = 300.0, 20.0
URGENT, URGENT_TIME = 40.0, 6.0  # and from which others are asked to make room
WORTH_A_DETOUR = 450.0  # m more than that, for which a driver will use a lane off the route
KERBWARD = 2.0  # times as late, that drivers leave a later change if it is towards the kerb
PULLS_OUT, PULLS_IN = 60.0, 30.0  # m before a stopped vehicle, and after it, for passing it
DRIVES_ON = 0.4  # of a lane, in which nobody waits to merge, so as to leave its entrance free
QUEUEING = 300.0  # s of standing, after which a driver stops waiting to join a queue
KEEPS_SIDE_TIME = 10.0  # s: nearer than this to a junction, no driver cares for the kerb lane
TEMPTING = 0.05  # m/s2: a driver further than this from wanting a change looks half as often
IN_A_QUEUE = 2.5  # times as seldom, that a standing driver looks
SHORT_OF_THE_END = 0.2  # m
SCAN = 8  # followers that are asked


@kernel
def schedule_lane_check(s: State, v: int) -> None:
    """On a new segment: think about lanes soon, or never if there is nothing to think about."""
    car = s.vehicles[v]
    here = s.occupancies[car.here]
    segment = s.model.segments[here.segment]
    road = s.model.roads[segment.road]
    s.lane_changing.check_tick[v] = NEVER
    if segment.is_connector or road.lanes == 1 or road.is_short:
        return
    if lane_plan(s, here.leg, here.segment).shift != 0 or s.segments[here.segment].blocked_at < FAR:
        s.lane_changing.check_tick[v] = s.tick
    elif s.lane_changing.is_discretionary and (
        _is_option(s, v, here, 1) or _is_option(s, v, here, -1)
    ):
        stagger = uniform(s.seed, car.trip, STAGGER) * real(s.second)
        s.lane_changing.check_tick[v] = s.tick + s.second + int(stagger)


@subroutine
def change_lanes(s: State) -> None:
    start, stop = first_part(s, SharedStage.CHECKING_LANES, s.count + 1)
    while start < stop:
        check_some_lanes(s, start, stop)
        start, stop = next_part(s)
    for v in flagged(s.lane_changing.is_wanted, 0, s.count + 1):
        s.lane_changing.is_wanted[v] = False
        push(s, 0, s.vehicles[v].trip)
    while s.heap_size:  # two may want one gap, so each is checked again, in the order of trips
        v = s.demand.trip_states[pop(s)].vehicle
        car = s.vehicles[v]
        position, follower = _beside(s, v, car.lane_change.side)
        lane = s.occupancies[car.here].segment + car.lane_change.side
        if fits(s, v, lane, position, follower, _accepted_braking(s, v)):
            if may_join(s, v, s.occupancies[car.here].leg, lane, follower, False):
                _change(s, v, position, follower)
        elif _is_urgent(s, v):
            _ask_for_gap(s, v, position, follower)


@kernel
def check_some_lanes(s: State, start: int, stop: int) -> None:
    for v in flagged(s.lane_changing.is_due, start, stop):
        s.lane_changing.is_wanted[v] = (
            v > 0 and s.lane_changing.check_tick[v] <= s.tick and _wants_change(s, v)
        )


@kernel
def change_line(s: State, v: int, occupancy: Occupancy) -> float:
    """Where a vehicle waits that cannot go on in its lane. Those bound inward wait further back,
    so that two who need each other's lanes do not stand side by side."""
    end = last_chance(s, occupancy.segment) - SHORT_OF_THE_END
    stagger = max(0.0, min(s.model.longest + 5.0, end - s.vehicles[v].length - 8.0))
    to_stagger = end - stagger - front(s, occupancy)
    is_inward = lane_plan(s, occupancy.leg, occupancy.segment).shift > 0
    if is_inward and s.driving.speed[v] * s.driving.speed[v] <= 2.0 * EMERGENCY * (
        to_stagger + 0.01
    ):
        end -= stagger
    return occupancy.origin + end


@kernel
def last_chance(s: State, lane: int) -> float:
    """The furthest position that is short of the line on every lane of the road."""
    segment = s.model.segments[lane]
    return segment.length - s.model.roads[segment.road].setback


@kernel
def _room(s: State, occupancy: Occupancy) -> float:
    return last_chance(s, occupancy.segment) - front(s, occupancy)


@kernel
def _room_to_queue(s: State, here: Occupancy, lanes: int) -> float:
    """As far as the back of the queue that the vehicles so many lanes away would make."""
    return _room(s, here) - 0.01 * real(s.segments[here.segment + lanes].load)


@kernel
def has_time(s: State, occupancy: Occupancy) -> bool:
    """Whether a vehicle could still stop wherever another lane or route might need it to."""
    return can_stop(
        s.driving.speed[occupancy.vehicle], _room(s, occupancy) - 0.5 * SHORT_OF_THE_END
    )


@kernel
def _notice(s: State, v: int, lanes: int) -> float:
    if ends_at_stop(s, s.occupancies[s.vehicles[v].here].leg):  # which may be anywhere on the road
        return real(abs(lanes)) * s.model.segments[s.occupancies[s.vehicles[v].here].segment].length
    return real(abs(lanes)) * max(NOTICE, NOTICE_TIME * s.vehicles[v].desired)


@kernel
def _is_blocked(s: State, v: int, lane: int, position: float) -> bool:
    return 0.0 <= s.segments[lane].blocked_at - position < _notice(s, v, 1)


@kernel
def _is_open(s: State, v: int, here: Occupancy, side: int) -> bool:
    segment = s.model.segments[here.segment]
    if not 0 <= segment.index + side < s.model.roads[segment.road].lanes:
        return False
    class_bit = s.model.drivers[s.vehicles[v].driver].class_bit
    return s.model.segments[here.segment + side].allowed & class_bit != 0


@kernel
def _is_option(s: State, v: int, here: Occupancy, side: int) -> bool:
    """Whether the route leaves the driver free to use the lane on one side."""
    return _is_open(s, v, here, side) and _spare_room(s, v, here, side) > WORTH_A_DETOUR


@kernel
def _spare_room(s: State, v: int, here: Occupancy, side: int) -> float:
    """How far the driver could go before the route calls for a change, on this lane or the one on
    a side."""
    plan = lane_plan(s, here.leg, here.segment + side)
    if plan.shift == 0:
        return FAR
    room = _room_to_queue(s, here, side + plan.shift) + plan.beyond
    if plan.shift < 0 and plan.beyond > 0.0:
        room *= KERBWARD
    return room - _notice(s, v, plan.shift)


@kernel
def _is_urgent(s: State, v: int) -> bool:
    here = s.occupancies[s.vehicles[v].here]
    step, position = lane_plan(s, here.leg, here.segment), front(s, here)
    near = URGENT + URGENT_TIME * s.driving.speed[v]
    if _is_blocked(s, v, here.segment, position):
        return s.segments[here.segment].blocked_at - position < near
    if not step.is_urgent or step.shift * s.vehicles[v].lane_change.side <= 0:
        return False
    room = _room_to_queue(s, here, step.shift)
    return ends_at_stop(s, here.leg) or room < near * real(abs(step.shift))


@kernel
def _accepted_braking(s: State, v: int) -> float:
    return LAST_CHANCE_BRAKING if _is_urgent(s, v) else SAFE_BRAKING


@kernel
def _beside(s: State, v: int, side: int) -> tuple[float, int]:
    """The position abreast of the vehicle on the next lane, and the occupancy behind it there."""
    car = s.vehicles[v]
    here = s.occupancies[car.here]
    lane = here.segment + side
    position = (
        front(s, here) * s.model.segments[lane].length / s.model.segments[here.segment].length
    )
    follower = find_follower(
        s, lane, position, car.lane_change.inner_hint if side > 0 else car.lane_change.kerb_hint
    )
    if side > 0:
        car.lane_change.inner_hint = follower
    else:
        car.lane_change.kerb_hint = follower
    return position, follower


@kernel
def _wants_change(s: State, v: int) -> bool:
    """Returns whether the driver wants a change, and has a gap for it or will ask for one."""
    car = s.vehicles[v]
    here = s.occupancies[car.here]
    s.lane_changing.check_tick[v] = s.tick + s.second
    if car.rear != car.here or car.lane_change.shadow != 0 or car.is_held:
        return False
    position, room = front(s, here), _room(s, here)
    if not has_time(s, here):
        return False
    shift, side, is_tried = lane_plan(s, here.leg, here.segment).shift, 0, False
    if _is_blocked(s, v, here.segment, position) or _would_pass(s, here, here.ahead):
        preferred = -1 if shift < 0 else 1
        side = preferred if _is_usable(s, v, here, preferred) else -preferred
    elif _spare_room(s, v, here, 0) < 0.0:
        side = 1 if shift > 0 else -1
    elif s.lane_changing.is_discretionary:
        (side, gain), is_tried = _better_side(s, v, here, room), True
        if gain == -FAR and shift == 0 and s.segments[here.segment].blocked_at == FAR:
            s.lane_changing.check_tick[v] = NEVER  # the route leaves no other lane on this road
        elif side == 0:
            seconds = 2.0 if gain < -TEMPTING else 1.0
            seconds *= IN_A_QUEUE if s.driving.speed[v] == 0.0 else 1.0
            s.lane_changing.check_tick[v] = s.tick + ticks_in(s, seconds)
    if side == 0 or not _is_usable(s, v, here, side):
        return False
    car.lane_change.side = side
    position, follower = _beside(s, v, side)
    if _would_pass(s, here, leader_before(s, here.segment + side, follower)):
        return False
    if is_tried or _is_urgent(s, v):
        return True
    return fits(s, v, here.segment + side, position, follower, SAFE_BRAKING)


@kernel
def _would_pass(s: State, here: Occupancy, leader: int) -> bool:
    """Whether a vehicle close ahead is at a stop, with room beyond it to get back in lane."""
    other = s.occupancies[leader]
    return (
        s.vehicles[other.vehicle].is_dwelling
        and not ends_at_stop(s, here.leg)
        and rear(s, other) - front(s, here) < PULLS_OUT
        and _room(s, other) > PULLS_IN
    )


@kernel
def _is_usable(s: State, v: int, here: Occupancy, side: int) -> bool:
    return _is_open(s, v, here, side) and not _is_blocked(s, v, here.segment + side, rear(s, here))


@kernel
def _held_back(s: State, occupancy: Occupancy, position: float, leader: Occupancy) -> float:
    """The acceleration that `leader` costs a vehicle, were its front at `position`."""
    if occupancy.vehicle == 0 or leader.vehicle == 0:
        return 0.0
    return hindrance(
        s, occupancy.vehicle, rear(s, leader) - position, s.driving.speed[leader.vehicle]
    )


@kernel
def _better_side(s: State, v: int, here: Occupancy, room: float) -> tuple[int, float]:
    """MOBIL's incentive: my gain, plus politeness times my two followers' gains, must exceed the
    threshold and the bias. A change of leader changes only IDM's interaction term.

    Returns the side to move to, or 0, and by how much the better side clears the threshold."""
    to_kerb, inward = _is_option(s, v, here, -1), _is_option(s, v, here, 1)
    if not (to_kerb or inward):
        return 0, -FAR
    driver = s.model.drivers[s.vehicles[v].driver]
    ahead, behind = s.occupancies[here.ahead], s.occupancies[here.behind]
    relief = _held_back(s, here, front(s, here), ahead)
    if here.behind != 0 and behind.previous == 0:
        back = front(s, behind)
        relief += driver.politeness * (
            _held_back(s, behind, back, here) - _held_back(s, behind, back, ahead)
        )
    bias = driver.bias if room > KEEPS_SIDE_TIME * s.vehicles[v].desired else 0.0
    best, best_side, nearest = 0.0, 0, -0.5 * FAR
    for side in range(-1 if to_kerb else 1, 2 if inward else 0, 2):
        gain = relief - driver.threshold - real(side) * bias
        if gain <= best and driver.politeness >= 0.0:  # the new lane can only take from it
            nearest = max(nearest, gain)
            continue
        position, follower = _beside(s, v, side)
        leader = s.occupancies[leader_before(s, here.segment + side, follower)]
        gain -= _held_back(s, here, position, leader)
        if follower:
            theirs = s.occupancies[follower]
            back = front(s, theirs)
            gap = position - s.vehicles[v].length - back
            loss = hindrance(s, theirs.vehicle, gap, s.driving.speed[v]) - _held_back(
                s, theirs, back, leader
            )
            gain -= driver.politeness * loss
        if gain > best and fits(s, v, here.segment + side, position, follower, SAFE_BRAKING):
            best, best_side = gain, side
        nearest = max(nearest, gain)
    return best_side, nearest


@kernel
def _ask_for_gap(s: State, v: int, position: float, follower: int) -> None:
    """The first follower that can do so in comfort holds back until the next look."""
    car = s.vehicles[v]
    for _ in range(SCAN):
        if follower == 0:
            break
        occupancy = s.occupancies[follower]
        other = s.vehicles[occupancy.vehicle]
        gap = position - car.length - front(s, occupancy)
        is_helping = (
            other.lane_change.courtesy == car.trip and s.tick <= other.lane_change.courtesy_until
        )
        braking = LAST_CHANCE_BRAKING if is_helping else POLITE_BRAKING
        if occupancy.exit != SHADOW and copes(
            s, occupancy.vehicle, gap, s.driving.speed[v], braking
        ):
            if is_helping or s.tick >= other.lane_change.courtesy_until:
                other.lane_change.courtesy = car.trip
                other.lane_change.courtesy_until = s.tick + s.second + 1
                other.request.must_recheck |= occupancy.onward != 0
                wake(s, occupancy.vehicle)
            break
        follower = occupancy.behind
    _drop_behind(s, v, position, follower)


@kernel
def _drop_behind(s: State, v: int, position: float, follower: int) -> None:
    """Make for the gap ahead of `follower`, instead of driving past the queue to the line."""
    car = s.vehicles[v]
    here = s.occupancies[car.here]
    leader = p = leader_before(s, here.segment + car.lane_change.side, follower)
    if leader == 0 or position < DRIVES_ON * s.model.segments[here.segment].length:
        return
    if s.tick - s.gridlock.still_since[v] > ticks_in(s, QUEUEING):
        return
    while p != 0 and rear(s, s.occupancies[p]) < position + s.driving.min_gap[v]:
        other = s.occupancies[p]
        if other.exit < 0 or lane_plan(s, other.leg, other.segment).shift != 0:
            return  # it may be waiting for me
        p = other.ahead
    car.lane_change.follows = s.vehicles[s.occupancies[leader].vehicle].trip
    car.lane_change.follows_until = s.tick + s.second + 1
    wake(s, v)


@kernel
def _change(s: State, v: int, position: float, follower: int) -> None:
    car = s.vehicles[v]
    old = s.occupancies[car.here]
    lane = old.segment + car.lane_change.side
    update_totals(s, v, s.driving.x[v])
    drop_onward(s, car.here)
    old.exit, car.lane_change.follows_until = SHADOW, 0
    wake(s, s.occupancies[next_in_line(s, old.behind)].vehicle)
    car.lane_change.shadow = car.here
    car.rear = car.here = car.last = occupy(
        s, v, lane, s.driving.x[v] - position, old.leg, follower
    )
    here = s.occupancies[car.here]
    if here.exit != ARRIVE:
        revoke_from(s, follower)
    adopt_segment(s, v)
    apart = 0.5 * (s.model.outlines[lane].width + s.model.outlines[old.segment].width)
    car.lane_change.lateral = -real(car.lane_change.side) * s.model.inward * apart
    duration = DURATION if here.exit == NO_EXIT else min(DURATION, time_to(s, v, _room(s, here)))
    car.lane_change.start, car.lane_change.end = s.tick, s.tick + max(1, int(duration * s.rate))
    schedule_lane_check(s, v)
    s.lane_changing.check_tick[v] = max(
        s.lane_changing.check_tick[v], s.tick + int(DURATION * s.rate)
    )
    s.lane_changing.count += 1
