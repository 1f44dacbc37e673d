"""The queue model's stage. The first rider of each lane crosses its junction when the light, the
discharge rate and the storage beyond allow; or returns to the detailed model, if there is a gap.

The constants here and in `queues` were read off IDM's discharge from one synthetic lane.
"""

import math

from trafficgym.core.demand.departures import try_to_return
from trafficgym.core.demand.routing import REROUTE_PERIOD, SPARE, better_route, meets_closure
from trafficgym.core.driving.idm import FIRM, ticks_in
from trafficgym.core.driving.progress import progress
from trafficgym.core.heap import pop, push
from trafficgym.core.meso.queues import (
    ROLLING,
    call_at,
    cruise_on,
    desired_on,
    has_choice,
    is_coarse,
    join,
    lane_for,
    leave,
    line_up,
    move_goal,
    settle_rider,
    spills_back,
    time_lost,
)
from trafficgym.core.model import NEVER, STOP, YELLOW
from trafficgym.core.occupancy import wake
from trafficgym.core.state import ARRIVE, Rider, State
from trafficgym.jit import Double, entry, flagged, kernel, prefetch, subroutine

CATCHING_UP = 0.5  # the share of a start's lost time that each headway after it takes up
DISCHARGE = 1.05  # a queue's headway, over that of IDM's equilibrium at the same speed


@kernel
def call_queues(s: State) -> bool:
    """Mark the lanes whose first rider is due. Returns False if a new route found no space."""
    tick = s.tick
    for lane in range(len(s.queues)):
        s.is_called[lane] = s.queue_tick[lane] <= tick
    s.returning = 0
    for lane in flagged(s.is_called, 0, len(s.queues)):
        if not is_coarse(s, lane):
            s.returning += s.queues[lane].count
        elif s.tracks_costs and not _reroute(s, lane):
            return False
    return True


@subroutine
def _reroute(s: State, lane: int) -> bool:
    t = s.queues[lane].head
    rider, record = s.riders[t], s.records[t]
    is_cut_off = s.closures > 0 and meets_closure(s, record.leg)
    if s.tick < rider.route_tick or not (rider.reroutes or is_cut_off):
        return True
    leg = better_route(s, t, record.leg, -1, False)
    if leg == SPARE:
        return False
    rider.route_tick = s.tick + ticks_in(s, REROUTE_PERIOD)
    if leg != record.leg:
        settle_rider(s, t)
        record.leg = leg
        leave(s, lane)
        join(s, t, lane_for(s, leg, lane), True)
    return True


@kernel
def serve_queues(s: State) -> None:
    """Those who have been ready longest go first, so that streams merge in turn."""
    for lane in flagged(s.is_called, 0, len(s.queues)):
        if s.queue_tick[lane] <= s.tick:
            t = s.queues[lane].head
            push(s, int(s.riders[t].ready), lane)
            prefetch(s.riders, t, 1)
            prefetch(s.records, t, 1)
            prefetch(s.live, s.riders[t].exit, 1)
            prefetch(s.model.segments, s.riders[t].exit, 1)
    while s.heap_size:
        lane = pop(s)
        if is_coarse(s, lane):
            _serve(s, lane)
        else:
            while s.queue_tick[lane] <= s.tick and try_to_return(s, lane):
                pass


@kernel
def show_queue(s: State, lane: int, before: int, colour: int) -> None:
    """One of a lane's lights has changed."""
    queue = s.queues[lane]
    if colour <= YELLOW < before:
        queue.shut = s.tick
    elif before <= YELLOW < colour and queue.count > 0:
        s.queue_tick[lane] = min(s.queue_tick[lane], s.tick + 1)


@subroutine
def _serve(s: State, lane: int) -> None:
    queue = s.queues[lane]
    t = queue.head
    rider = s.riders[t]
    c, moment = rider.exit, max(rider.ready, queue.free_at, s.tick - 1)
    if moment > s.tick:
        call_at(s, lane, moment)
    elif c == ARRIVE:
        settle_rider(s, t)
        s.records[t].arrived = moment * s.panel.wiring.dt
        leave(s, lane)
    elif s.live[c].colour <= YELLOW and not _is_too_late_to_stop(s, lane, c, moment):
        queue.is_halted, s.queue_tick[lane] = True, NEVER  # the light will call it
    else:
        target = lane_for(s, s.records[t].leg + 1, s.model.segments[c].target)
        moment = max(moment, s.queues[target].entry_at)
        if s.loads[s.model.segments[c].road].is_closed or spills_back(s, target, rider.space):
            queue.is_halted = True
            call_at(s, lane, (s.tick // s.second + 1) * s.second)
        elif moment > s.tick:
            call_at(s, lane, moment)
        else:
            _cross(s, lane, c, target, moment)


@kernel
def _is_too_late_to_stop(s: State, lane: int, c: int, moment: Double) -> bool:
    queue = s.queues[lane]
    rider = s.riders[queue.head]
    speed = min(cruise_on(s, rider, c), rider.cruise) * (ROLLING if moment > rider.ready else 1.0)
    return not queue.is_halted and moment < queue.shut + speed * (0.5 / FIRM) * s.rate


@kernel
def _headway(rider: Rider, cruise: float) -> float:
    """Seconds behind the vehicle ahead, in a queue that is discharging."""
    speed = ROLLING * cruise
    gap = (rider.min_gap + speed * rider.headway) / math.sqrt(1.0 - ROLLING**4)
    return DISCHARGE * (gap + rider.length) / speed


@kernel
def _cross(s: State, lane: int, c: int, target: int, moment: Double) -> None:
    queue, connector = s.queues[lane], s.model.segments[c]
    t = queue.head
    rider = s.riders[t]
    settle_rider(s, t)
    if connector.link >= 0:
        s.ledgers[s.model.segments[lane].sensor].passed += 1
        rider.waited = rider.entry_wait = 0
    before, turn, after = rider.cruise, cruise_on(s, rider, c), cruise_on(s, rider, target)
    queue.lag = max(queue.lag - (moment - queue.free_at) * s.dt, 0.0)
    lost = max(
        queue.lag, time_lost(turn, before, rider.decel) + time_lost(turn, after, rider.accel)
    )
    if queue.is_halted or s.live[c].colour == STOP:
        queue.lag, lost = time_lost(0.0, turn, rider.accel), time_lost(0.0, after, rider.accel)
        queue.is_halted, queue.started = False, s.tick
    headway = _headway(rider, min(before, turn, after))
    queue.free_at = moment + (headway + CATCHING_UP * queue.lag) * s.rate
    queue.lag *= 1.0 - CATCHING_UP
    s.queues[target].entry_at = moment + _headway(rider, after) * s.rate
    leave(s, lane)

    s.records[t].leg += 1
    rider.goal, rider.ready = 0.0, moment + (connector.length / turn + lost) * s.rate
    rider.free_left = connector.length / desired_on(s, rider, c)
    goal = s.model.segments[target].length if is_coarse(s, target) else rider.length
    move_goal(s, rider, target, goal)
    rider.ready = max(rider.ready, s.tick + 0.001)  # it is not served twice in a tick
    join(s, t, target, has_choice(s, target))


@entry
def redraw(s: State) -> None:
    """Python has moved the detailed area."""
    for lane in range(len(s.queues)):
        queue = s.queues[lane]
        if queue.was_coarse != is_coarse(s, lane):
            queue.was_coarse, queue.is_halted, queue.free_at = is_coarse(s, lane), False, 0.0
            _give_new_goals(s, lane)
    for v in range(1, s.count + 1):
        wake(s, v)
    progress(s)


@kernel
def _give_new_goals(s: State, lane: int) -> None:
    line_up(s, lane)
    t, count = s.queues[lane].head, s.queues[lane].count
    for _ in range(count):
        settle_rider(s, s.queues[lane].head)
        leave(s, lane)
    for _ in range(count):
        rider = s.riders[t]
        behind, new_lane = rider.behind, lane_for(s, s.records[t].leg, lane)
        rider.ready = max(rider.ready, s.tick)
        if is_coarse(s, lane):
            move_goal(s, rider, new_lane, s.model.segments[new_lane].length)
        else:
            move_goal(s, rider, lane, rider.position)
            rider.ready = s.tick
        join(s, t, new_lane, False)
        t = behind
