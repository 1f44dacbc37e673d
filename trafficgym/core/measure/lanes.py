"""Fills the signals' lane measures from the vehicles."""

from trafficgym.core.driving.idm import real
from trafficgym.core.meso.queues import line_up, uncounted
from trafficgym.core.occupancy import lane_plan
from trafficgym.core.signals.state import DISTANT, MIDDLE, NEAR, OUTER, UPSTREAM, Measure, Signals
from trafficgym.core.state import WAITING_SPEED, State
from trafficgym.jit import kernel, prefetch

AHEAD = 24  # lanes


@kernel
def clear(row: Measure) -> None:
    row.count = row.queue = row.halted = row.near = row.middle = row.outer = row.distant = (
        row.beyond
    ) = 0
    row.longest = row.starved = row.wait_sum = 0.0


@kernel
def sense(
    signals: Signals, sensor: int, is_on_lane: bool, distance: float, speed: float, waited: float
) -> None:
    """Count a vehicle that is `distance` before the line of an incoming lane."""
    row, in_range = signals.measures[sensor], distance <= signals.model.sensor_range
    if is_on_lane or (in_range and distance <= UPSTREAM):
        is_waiting = speed < WAITING_SPEED
        row.count += 1
        row.queue += is_waiting
        if in_range:
            is_moving = not is_waiting
            row.halted += is_waiting
            row.near += is_moving & (distance <= NEAR)
            row.middle += is_moving & (distance > NEAR) & (distance <= MIDDLE)
            row.outer += is_moving & (distance > MIDDLE) & (distance <= OUTER)
            row.distant += is_moving & (distance > OUTER) & (distance <= DISTANT)
            row.beyond += is_moving & (distance > DISTANT)
            row.longest = max(row.longest, waited)


@kernel
def sense_exit(signals: Signals, sensor: int, speed: float) -> None:
    signals.measures[sensor].count += 1
    signals.measures[sensor].queue += speed < WAITING_SPEED


@kernel
def measure(s: State) -> None:
    signals = s.signals
    if signals.measured == s.tick:
        return
    signals.measured = s.tick
    for sensor in range(len(signals.measures)):
        row, totals = signals.measures[sensor], s.sensor_totals[sensor]
        clear(row)
        outside = totals.backlog * s.tick - totals.backlog_ticks
        row.waited, row.delay = totals.waited + outside, totals.delay + outside * s.dt
        row.passed = totals.passed
    for v in range(1, s.count + 1):
        car, speed = s.vehicles[v], s.speed[v]
        waited = real(s.waited[v]) * s.dt
        if car.seen_by:
            sense(signals, car.seen_by, car.is_on_approach, car.line_at - s.x[v], speed, waited)
        if car.is_on_approach:
            signals.measures[car.seen_by].wait_sum += waited - real(car.entry_wait) * s.dt
        if car.exit_sensor:
            sense_exit(signals, car.exit_sensor, speed)
        row = signals.measures[car.charged_to]
        row.waited += s.waited[v] - car.lane_waited
        row.starved = max(row.starved, waited)
        delay = real(s.tick - car.lane_tick) * s.dt - (s.x[v] - car.mark) / car.desired
        signals.measures[car.delayed_by].delay += delay
    for lane in range(len(s.queues)):
        _prefetch_queued(s, min(lane + AHEAD, len(s.queues) - 1))
        if s.queues[lane].count:
            _measure_queued(s, lane)
    for i in range(s.entrance_count):
        lane = s.entrances[i]
        trip = s.segments[lane].first_waiting
        row = signals.measures[lane_plan(s, s.trip_states[trip].leg, lane).charged_to]
        row.starved = max(row.starved, real(s.tick - s.trips[trip].tick) * s.dt)


@kernel
def _prefetch_queued(s: State, lane: int) -> None:
    """Queued vehicles lie in memory by trip, so a lane's are far apart. Most lanes have three at most."""
    queue, nearer = s.queues[lane], s.queues[lane - min(lane, AHEAD // 2)]
    if queue.count:
        prefetch(s.queued, queue.head, 1)
        prefetch(s.queued, queue.tail, 1)
    if nearer.count > 2:
        prefetch(s.queued, s.queued[nearer.head].behind, 1)


@kernel
def _measure_queued(s: State, lane: int) -> None:
    line_up(s, lane)
    segment, t = s.model.segments[lane], s.queues[lane].head
    while t >= 0:
        queued = s.queued[t]
        free_time, more = uncounted(s, queued)
        waited, distance = real(queued.waited + more) * s.dt, queued.to_line - queued.position
        if queued.seen_by:
            sense(s.signals, queued.seen_by, segment.is_approach, distance, queued.speed, waited)
        if segment.is_approach:
            s.signals.measures[segment.sensor].wait_sum += waited - real(queued.entry_wait) * s.dt
        else:
            sense_exit(s.signals, segment.sensor, queued.speed)
        row = s.signals.measures[queued.charged_to]
        row.waited += more
        row.starved = max(row.starved, waited)
        row.delay += real(s.tick - queued.since) * s.dt - free_time
        t = queued.behind
