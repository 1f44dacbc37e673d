"""The queue model's stage. The first vehicle of each lane crosses its junction when the light, the
discharge rate and the storage beyond allow; or returns to the detailed model, if there is a gap.

The constants here and in `queues` were read off IDM's discharge from one synthetic lane.
"""

import math

from trafficgym.core.demand.departures import try_to_return
from trafficgym.core.demand.routing import (
    REROUTE_PERIOD,
    SPARE,
    better_route,
    hears_of_diversion,
    meets_closure,
)
from trafficgym.core.demand.state import ARRIVE
from trafficgym.core.demand.stops import park
from trafficgym.core.driving.idm import FIRM, desired_speed, ticks_in
from trafficgym.core.driving.progress import progress
from trafficgym.core.heap import pop, push
from trafficgym.core.measure.totals import count_passing
from trafficgym.core.meso.queues import (
    ROLLING,
    call_at,
    cruise_on,
    end_on,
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
from trafficgym.core.meso.state import QueuedVehicle
from trafficgym.core.model import NEVER
from trafficgym.core.occupancy import ends_at_stop, wake
from trafficgym.core.signals.colours import Colour, must_stop
from trafficgym.core.state import State
from trafficgym.jit import Double, entry, flagged, kernel, optional, prefetch, subroutine

CATCHING_UP = 0.5  # the share of a start's lost time that each headway after it takes up
DISCHARGE = 1.05  # a queue's headway, over that of IDM's equilibrium at the same speed


@optional
def call_queues(s: State) -> bool:
    """Mark the lanes whose first vehicle is due. Returns False if a new route found no space."""
    tick = s.tick
    for lane in range(len(s.meso.queues)):
        s.meso.is_called[lane] = s.meso.queue_tick[lane] <= tick
    s.meso.returning = 0
    for lane in flagged(s.meso.is_called, 0, len(s.meso.queues)):
        if not is_meso(s, lane):
            s.meso.returning += s.meso.queues[lane].count
        elif s.routing.tracks_costs and not _reroute(s, lane):
            return False
    return True


@subroutine
def _reroute(s: State, lane: int) -> bool:
    t = s.meso.queues[lane].head
    queued, trip_state = s.meso.vehicles[t], s.demand.trip_states[t]
    hears_of_diversion(s, t, s.model.segments[lane].road)
    is_cut_off = s.routing.closures > 0 and meets_closure(s, t, trip_state.leg)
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


@optional
def serve_queues(s: State) -> None:
    """Those who have been ready longest go first, so that streams merge in turn."""
    for lane in flagged(s.meso.is_called, 0, len(s.meso.queues)):
        if s.meso.queue_tick[lane] <= s.tick:
            t = s.meso.queues[lane].head
            push(s, int(s.meso.vehicles[t].ready), lane)
            prefetch(s.meso.vehicles, t, 1)
            prefetch(s.demand.trip_states, t, 1)
            prefetch(s.segments, s.meso.vehicles[t].exit, 1)
            prefetch(s.model.segments, s.meso.vehicles[t].exit, 1)
    while s.heap_size:
        lane = pop(s)
        if is_meso(s, lane):
            _serve(s, lane)
        else:
            while s.meso.queue_tick[lane] <= s.tick and try_to_return(s, lane):
                pass


@kernel
def show_queue(s: State, lane: int, before: int, colour: int) -> None:
    """One of a lane's lights has changed."""
    queue = s.meso.queues[lane]
    if must_stop(colour) and not must_stop(before):
        queue.shut = s.tick
    elif must_stop(before) and not must_stop(colour) and queue.count > 0:
        s.meso.queue_tick[lane] = min(s.meso.queue_tick[lane], s.tick + 1)


@subroutine
def _serve(s: State, lane: int) -> None:
    queue = s.meso.queues[lane]
    t = queue.head
    queued = s.meso.vehicles[t]
    c, moment = queued.exit, max(queued.ready, queue.free_at, s.tick - 1)
    if moment > s.tick:
        call_at(s, lane, moment)
    elif c == ARRIVE:
        update_queued_totals(s, t)
        s.demand.trip_states[t].arrived = moment * s.signals.model.dt
        leave(s, lane)
    elif ends_at_stop(s, s.demand.trip_states[t].leg):  # here, every stop is made off the road
        update_queued_totals(s, t)
        park(s, t, s.demand.trip_states[t].leg, lane, queued.goal)
        leave(s, lane)
    elif must_stop(s.segments[c].colour) and not _is_too_late_to_stop(s, lane, c, moment):
        queue.is_halted, s.meso.queue_tick[lane] = True, NEVER  # the light will call it
    else:
        target = lane_for(s, s.demand.trip_states[t].leg + 1, s.model.segments[c].target)
        moment = max(moment, s.meso.queues[target].entry_at)
        if s.routing.loads[s.model.segments[c].road].is_closed or spills_back(
            s, target, queued.space
        ):
            queue.is_halted = True
            call_at(s, lane, (s.tick // s.second + 1) * s.second)
        elif moment > s.tick:
            call_at(s, lane, moment)
        else:
            _cross(s, lane, c, target, moment)


@kernel
def _is_too_late_to_stop(s: State, lane: int, c: int, moment: Double) -> bool:
    queue = s.meso.queues[lane]
    queued = s.meso.vehicles[queue.head]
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
    queue, connector = s.meso.queues[lane], s.model.segments[c]
    t = queue.head
    queued = s.meso.vehicles[t]
    update_queued_totals(s, t)
    if connector.link >= 0:
        count_passing(s, t, lane)
        queued.waited = queued.entry_wait = 0
    before, turn, after = queued.cruise, cruise_on(s, queued, c), cruise_on(s, queued, target)
    queue.lag = max(queue.lag - (moment - queue.free_at) * s.dt, 0.0)
    lost = max(
        queue.lag, time_lost(turn, before, queued.decel) + time_lost(turn, after, queued.accel)
    )
    if queue.is_halted or s.segments[c].colour == Colour.STOP:
        queue.lag, lost = time_lost(0.0, turn, queued.accel), time_lost(0.0, after, queued.accel)
        queue.is_halted, queue.started = False, s.tick
    headway = _headway(queued, min(before, turn, after))
    queue.free_at = moment + (headway + CATCHING_UP * queue.lag) * s.rate
    queue.lag *= 1.0 - CATCHING_UP
    s.meso.queues[target].entry_at = moment + _headway(queued, after) * s.rate
    leave(s, lane)

    s.demand.trip_states[t].leg += 1
    queued.goal, queued.ready = 0.0, moment + (connector.length / turn + lost) * s.rate
    queued.free_left = connector.length / desired_speed(s, queued.preference, c)
    goal = end_on(s, t, target) if is_meso(s, target) else queued.length
    move_goal(s, queued, target, goal)
    queued.ready = max(queued.ready, s.tick + 0.001)  # it is not served twice in a tick
    join(s, t, target, has_choice(s, target))


@entry
def move_area(s: State) -> None:
    """Python has moved the detailed area."""
    for lane in range(len(s.meso.queues)):
        queue = s.meso.queues[lane]
        if queue.was_meso != is_meso(s, lane):
            queue.was_meso, queue.is_halted, queue.free_at = is_meso(s, lane), False, 0.0
            _give_new_goals(s, lane)
    for v in range(1, s.count + 1):
        wake(s, v)
    progress(s)


@kernel
def _give_new_goals(s: State, lane: int) -> None:
    line_up(s, lane)
    t, count = s.meso.queues[lane].head, s.meso.queues[lane].count
    for _ in range(count):
        update_queued_totals(s, s.meso.queues[lane].head)
        leave(s, lane)
    for _ in range(count):
        queued = s.meso.vehicles[t]
        behind, new_lane = queued.behind, lane_for(s, s.demand.trip_states[t].leg, lane)
        queued.ready = max(queued.ready, s.tick)
        if is_meso(s, lane):
            move_goal(s, queued, new_lane, end_on(s, t, new_lane))
        else:
            move_goal(s, queued, lane, queued.position)
            queued.ready = s.tick
        join(s, t, new_lane, False)
        t = behind
