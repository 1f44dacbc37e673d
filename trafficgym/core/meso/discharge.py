"""The queue model's stage. The first vehicle of each lane crosses its junction when the light, the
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
    is_meso,
    join,
    lane_for,
    leave,
    line_up,
    move_goal,
    spills_back,
    time_lost,
    update_queued_totals,
)
from trafficgym.core.model import NEVER, STOP, YELLOW
from trafficgym.core.occupancy import wake
from trafficgym.core.state import ARRIVE, QueuedVehicle, State
from trafficgym.jit import Double, entry, flagged, kernel, prefetch, subroutine

CATCHING_UP = 0.5  # the share of a start's lost time that each headway after it takes up
DISCHARGE = 1.05  # a queue's headway, over that of IDM's equilibrium at the same speed


@kernel
def call_queues(s: State) -> bool:
    """Mark the lanes whose first vehicle is due. Returns False if a new route found no space."""
    tick = s.tick
    for lane in range(len(s.queues)):
        s.is_called[lane] = s.queue_tick[lane] <= tick
    s.returning = 0
    for lane in flagged(s.is_called, 0, len(s.queues)):
        if not is_meso(s, lane):
            s.returning += s.queues[lane].count
        elif s.tracks_costs and not _reroute(s, lane):
            return False
    return True


@subroutine
def _reroute(s: State, lane: int) -> bool:
    t = s.queues[lane].head
    queued, trip_state = s.queued[t], s.trip_states[t]
    is_cut_off = s.closures > 0 and meets_closure(s, trip_state.leg)
    if s.tick < queued.route_tick or not (queued.reroutes or is_cut_off):
        return True
    leg = better_route(s, t, trip_state.leg, -1, False)
    if leg == SPARE:
        return False
    queued.route_tick = s.tick + ticks_in(s, REROUTE_PERIOD)
    if leg != trip_state.leg:
        update_queued_totals(s, t)
        trip_state.leg = leg
        leave(s, lane)
        join(s, t, lane_for(s, leg, lane), True)
    return True


@kernel
def serve_queues(s: State) -> None:
    """Those who have been ready longest go first, so that streams merge in turn."""
    for lane in flagged(s.is_called, 0, len(s.queues)):
        if s.queue_tick[lane] <= s.tick:
            t = s.queues[lane].head
            push(s, int(s.queued[t].ready), lane)
            prefetch(s.queued, t, 1)
            prefetch(s.trip_states, t, 1)
            prefetch(s.segments, s.queued[t].exit, 1)
            prefetch(s.model.segments, s.queued[t].exit, 1)
    while s.heap_size:
        lane = pop(s)
        if is_meso(s, lane):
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
    queued = s.queued[t]
    c, moment = queued.exit, max(queued.ready, queue.free_at, s.tick - 1)
    if moment > s.tick:
        call_at(s, lane, moment)
    elif c == ARRIVE:
        update_queued_totals(s, t)
        s.trip_states[t].arrived = moment * s.signals.model.dt
        leave(s, lane)
    elif s.segments[c].colour <= YELLOW and not _is_too_late_to_stop(s, lane, c, moment):
        queue.is_halted, s.queue_tick[lane] = True, NEVER  # the light will call it
    else:
        target = lane_for(s, s.trip_states[t].leg + 1, s.model.segments[c].target)
        moment = max(moment, s.queues[target].entry_at)
        if s.loads[s.model.segments[c].road].is_closed or spills_back(s, target, queued.space):
            queue.is_halted = True
            call_at(s, lane, (s.tick // s.second + 1) * s.second)
        elif moment > s.tick:
            call_at(s, lane, moment)
        else:
            _cross(s, lane, c, target, moment)


@kernel
def _is_too_late_to_stop(s: State, lane: int, c: int, moment: Double) -> bool:
    queue = s.queues[lane]
    queued = s.queued[queue.head]
    speed = min(cruise_on(s, queued, c), queued.cruise) * (
        ROLLING if moment > queued.ready else 1.0
    )
    return not queue.is_halted and moment < queue.shut + speed * (0.5 / FIRM) * s.rate


@kernel
def _headway(queued: QueuedVehicle, cruise: float) -> float:
    """Seconds behind the vehicle ahead, in a queue that is discharging."""
    speed = ROLLING * cruise
    gap = (queued.min_gap + speed * queued.headway) / math.sqrt(1.0 - ROLLING**4)
    return DISCHARGE * (gap + queued.length) / speed


@kernel
def _cross(s: State, lane: int, c: int, target: int, moment: Double) -> None:
    queue, connector = s.queues[lane], s.model.segments[c]
    t = queue.head
    queued = s.queued[t]
    update_queued_totals(s, t)
    if connector.link >= 0:
        s.sensor_totals[s.model.segments[lane].sensor].passed += 1
        queued.waited = queued.entry_wait = 0
    before, turn, after = queued.cruise, cruise_on(s, queued, c), cruise_on(s, queued, target)
    queue.lag = max(queue.lag - (moment - queue.free_at) * s.dt, 0.0)
    lost = max(
        queue.lag, time_lost(turn, before, queued.decel) + time_lost(turn, after, queued.accel)
    )
    if queue.is_halted or s.segments[c].colour == STOP:
        queue.lag, lost = time_lost(0.0, turn, queued.accel), time_lost(0.0, after, queued.accel)
        queue.is_halted, queue.started = False, s.tick
    headway = _headway(queued, min(before, turn, after))
    queue.free_at = moment + (headway + CATCHING_UP * queue.lag) * s.rate
    queue.lag *= 1.0 - CATCHING_UP
    s.queues[target].entry_at = moment + _headway(queued, after) * s.rate
    leave(s, lane)

    s.trip_states[t].leg += 1
    queued.goal, queued.ready = 0.0, moment + (connector.length / turn + lost) * s.rate
    queued.free_left = connector.length / desired_on(s, queued, c)
    goal = s.model.segments[target].length if is_meso(s, target) else queued.length
    move_goal(s, queued, target, goal)
    queued.ready = max(queued.ready, s.tick + 0.001)  # it is not served twice in a tick
    join(s, t, target, has_choice(s, target))


@entry
def move_area(s: State) -> None:
    """Python has moved the detailed area."""
    for lane in range(len(s.queues)):
        queue = s.queues[lane]
        if queue.was_meso != is_meso(s, lane):
            queue.was_meso, queue.is_halted, queue.free_at = is_meso(s, lane), False, 0.0
            _give_new_goals(s, lane)
    for v in range(1, s.count + 1):
        wake(s, v)
    progress(s)


@kernel
def _give_new_goals(s: State, lane: int) -> None:
    line_up(s, lane)
    t, count = s.queues[lane].head, s.queues[lane].count
    for _ in range(count):
        update_queued_totals(s, s.queues[lane].head)
        leave(s, lane)
    for _ in range(count):
        queued = s.queued[t]
        behind, new_lane = queued.behind, lane_for(s, s.trip_states[t].leg, lane)
        queued.ready = max(queued.ready, s.tick)
        if is_meso(s, lane):
            move_goal(s, queued, new_lane, s.model.segments[new_lane].length)
        else:
            move_goal(s, queued, lane, queued.position)
            queued.ready = s.tick
        join(s, t, new_lane, False)
        t = behind
