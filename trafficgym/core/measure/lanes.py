"""Fills the panel's lane measures from the vehicles."""

from trafficgym.core.driving.idm import real
from trafficgym.core.meso.queues import line_up, unbooked
from trafficgym.core.occupancy import step_of
from trafficgym.core.signals.state import DISTANT, MIDDLE, NEAR, OUTER, UPSTREAM, Measure, Panel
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
    panel: Panel, sensor: int, is_on_lane: bool, distance: float, speed: float, waited: float
) -> None:
    """Count a vehicle that is `distance` before the line of an incoming lane."""
    row, in_range = panel.measures[sensor], distance <= panel.wiring.sensor_range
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
def sense_exit(panel: Panel, sensor: int, speed: float) -> None:
    panel.measures[sensor].count += 1
    panel.measures[sensor].queue += speed < WAITING_SPEED


@kernel
def measure(s: State) -> None:
    panel = s.panel
    if panel.measured == s.tick:
        return
    panel.measured = s.tick
    for sensor in range(len(panel.measures)):
        row, ledger = panel.measures[sensor], s.ledgers[sensor]
        clear(row)
        outside = ledger.backlog * s.tick - ledger.backlog_ticks
        row.waited, row.delay = ledger.waited + outside, ledger.delay + outside * s.dt
        row.passed = ledger.passed
    for v in range(1, s.count + 1):
        car, speed = s.vehicles[v], s.speed[v]
        waited = real(s.waited[v]) * s.dt
        if car.seen_by:
            sense(panel, car.seen_by, car.is_on_gate, car.line_at - s.x[v], speed, waited)
        if car.is_on_gate:
            panel.measures[car.seen_by].wait_sum += waited - real(car.entry_wait) * s.dt
        if car.exit_sensor:
            sense_exit(panel, car.exit_sensor, speed)
        row = panel.measures[car.charged_to]
        row.waited += s.waited[v] - car.lane_waited
        row.starved = max(row.starved, waited)
        delay = real(s.tick - car.lane_tick) * s.dt - (s.x[v] - car.mark) / car.desired
        panel.measures[car.delayed_by].delay += delay
    for lane in range(len(s.queues)):
        _expect_riders(s, min(lane + AHEAD, len(s.queues) - 1))
        if s.queues[lane].count:
            _measure_riders(s, lane)
    for i in range(s.entrance_count):
        lane = s.entrances[i]
        trip = s.live[lane].first_waiting
        row = panel.measures[step_of(s, s.records[trip].leg, lane).charged_to]
        row.starved = max(row.starved, real(s.tick - s.trips[trip].tick) * s.dt)


@kernel
def _expect_riders(s: State, lane: int) -> None:
    """Riders lie in memory by trip, so a lane's are far apart. Most lanes have three at most."""
    queue, nearer = s.queues[lane], s.queues[lane - min(lane, AHEAD // 2)]
    if queue.count:
        prefetch(s.riders, queue.head, 1)
        prefetch(s.riders, queue.tail, 1)
    if nearer.count > 2:
        prefetch(s.riders, s.riders[nearer.head].behind, 1)


@kernel
def _measure_riders(s: State, lane: int) -> None:
    line_up(s, lane)
    segment, t = s.model.segments[lane], s.queues[lane].head
    while t >= 0:
        rider = s.riders[t]
        free_time, more = unbooked(s, rider)
        waited, distance = real(rider.waited + more) * s.dt, rider.to_line - rider.position
        if rider.seen_by:
            sense(s.panel, rider.seen_by, segment.is_gate, distance, rider.speed, waited)
        if segment.is_gate:
            s.panel.measures[segment.sensor].wait_sum += waited - real(rider.entry_wait) * s.dt
        else:
            sense_exit(s.panel, segment.sensor, rider.speed)
        row = s.panel.measures[rider.charged_to]
        row.waited += more
        row.starved = max(row.starved, waited)
        row.delay += real(s.tick - rider.since) * s.dt - free_time
        t = rider.behind
