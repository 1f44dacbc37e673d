"""Fills the signals' lane measures from the vehicles."""

from trafficgym.core.driving.idm import real
from trafficgym.core.measure.classes import measure_classes
from trafficgym.core.meso.queues import line_up, uncounted
from trafficgym.core.occupancy import front, lane_plan
from trafficgym.core.signals.detectors import clear, sense, sense_exit
from trafficgym.core.signals.walks import sense_crosswalks
from trafficgym.core.state import State
from trafficgym.jit import entry, kernel, prefetch

AHEAD = 24  # lanes


@entry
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
        sensing, speed = s.sensing[v], s.driving.speed[v]
        waited = real(s.driving.waited[v]) * s.dt
        if sensing.seen_by:
            sense(
                signals,
                sensing.seen_by,
                sensing.is_on_approach,
                sensing.line_at - s.driving.x[v],
                speed,
                waited,
            )
        if sensing.is_on_approach:
            signals.measures[sensing.seen_by].wait_sum += waited - real(sensing.entry_wait) * s.dt
        if sensing.exit_sensor:
            sense_exit(signals, sensing.exit_sensor, speed)
        row = signals.measures[sensing.charged_to]
        row.waited += s.driving.waited[v] - sensing.counted_wait
        row.starved = max(row.starved, waited)
        delay = (
            real(s.tick - sensing.counted_tick) * s.dt
            - (s.driving.x[v] - sensing.counted_x) / sensing.free_speed
        )
        signals.measures[sensing.delayed_by].delay += delay
    sense_crosswalks(signals)
    if len(signals.classes):
        measure_classes(s)
    for i in range(len(signals.model.lit_inside)):
        _measure_inside(s, signals.model.lit_inside[i])
    for lane in range(len(s.meso.queues)):
        _prefetch_queued(s, min(lane + AHEAD, len(s.meso.queues) - 1))
        if s.meso.queues[lane].count:
            _measure_queued(s, lane)
    for i in range(s.demand.entrance_count):
        lane = s.demand.entrances[i]
        trip = s.segments[lane].entry.first
        row = signals.measures[lane_plan(s, s.demand.trip_states[trip].leg, lane).charged_to]
        row.starved = max(row.starved, real(s.tick - s.demand.trips[trip].tick) * s.dt)


@kernel
def _measure_inside(s: State, c: int) -> None:
    """Those who have yet to pass a light inside the junction count for the lane behind them."""
    connector, p = s.model.segments[c], s.segments[c].head
    sensor = s.model.segments[connector.source].sensor
    while p:
        occupancy = s.occupancies[p]
        if 0.0 < front(s, occupancy) <= connector.stop_line:
            waited = real(s.driving.waited[occupancy.vehicle]) * s.dt
            sense(s.signals, sensor, True, 0.0, s.driving.speed[occupancy.vehicle], waited)
            s.signals.measures[sensor].starved = max(s.signals.measures[sensor].starved, waited)
        p = occupancy.behind


@kernel
def _prefetch_queued(s: State, lane: int) -> None:
    """They lie in memory by trip, so a lane's are far apart. Most lanes have three at most."""
    queue, nearer = s.meso.queues[lane], s.meso.queues[lane - min(lane, AHEAD // 2)]
    if queue.count:
        prefetch(s.meso.vehicles, queue.head, 1)
        prefetch(s.meso.vehicles, queue.tail, 1)
    if nearer.count > 2:
        prefetch(s.meso.vehicles, s.meso.vehicles[nearer.head].behind, 1)


@kernel
def _measure_queued(s: State, lane: int) -> None:
    line_up(s, lane)
    segment, t = s.model.segments[lane], s.meso.queues[lane].head
    while t >= 0:
        queued = s.meso.vehicles[t]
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
