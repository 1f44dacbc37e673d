"""What loops alone, failed detectors and noise make of a lane's measures."""

from trafficgym.control.rules import seconds, serves
from trafficgym.core import draws
from trafficgym.core.driving.idm import real
from trafficgym.core.driving.state import WAITING_SPEED
from trafficgym.core.measure.sensors import SensorLane, Sighting
from trafficgym.core.signals.detectors import clear
from trafficgym.core.signals.state import NEAR, Signals
from trafficgym.jit import entry, kernel

ADVANCE_LOOP = NEAR  # m before the end of the lane
PRESENCE_LOOP = 15.0  # m long, up to the end of the lane


@kernel
def pass_over_loops(lane: SensorLane, car: Sighting) -> None:
    """Counts in at one loop and out at the other give the vehicles between them."""
    lane.counted += car.distance <= ADVANCE_LOOP
    lane.is_occupied |= (car.distance <= PRESENCE_LOOP) & (car.speed < WAITING_SPEED)


@kernel
def read_loops(signals: Signals, sensor: int, lane: SensorLane, elapsed: int) -> None:
    """All between the loops are taken to wait for as long as one stands at the line. `elapsed` is
    the ticks that this reading adds to the totals."""
    row = signals.measures[sensor]
    if elapsed and not lane.is_occupied:
        lane.vacant = signals.tick
    row.count = lane.counted
    row.queue = row.halted = lane.counted * lane.is_occupied
    row.near = row.count - row.queue
    row.longest = row.starved = seconds(signals, (signals.tick - lane.vacant) * lane.is_occupied)
    lane.waited += row.queue * elapsed
    lane.delay += seconds(signals, row.queue * elapsed)


@kernel
def has_failed(signals: Signals, sensor: int, lane: SensorLane) -> bool:
    return draws.uniform(signals.seed, sensor, draws.FAILURE) < lane.failure


@kernel
def place_constant_call(signals: Signals, sensor: int, lane: SensorLane) -> None:
    """A failed detector fails safe: it reports a vehicle that waits at red and moves at green."""
    row = signals.measures[sensor]
    clear(row)
    row.waited = row.passed = 0
    row.delay = 0.0
    if lane.signal < 0:
        return
    green = signals.states[lane.signal].green
    is_green = green >= 0 and serves(signals, lane.signal, green, sensor)
    if is_green:
        lane.served = signals.tick
    row.count, row.near = 1, int(is_green)
    row.queue = row.halted = 1 - row.near
    row.longest = row.starved = seconds(signals, signals.tick - lane.served)


@kernel
def _error(signals: Signals, sensor: int, field: int, noise: float) -> float:
    draw = draws.normal(signals.seed, (signals.tick << 32) + sensor, draws.MISCOUNT + (field << 8))
    return max(1.0 + noise * draw, 0.0)


@kernel
def _miscounted(signals: Signals, sensor: int, field: int, count: int, noise: float) -> int:
    return int(real(count) * _error(signals, sensor, field, noise) + 0.5) if count else 0


@entry
def add_noise(signals: Signals, noise: float) -> None:
    """For classical controllers, which count whole vehicles. Observations add their own."""
    for sensor in range(len(signals.measures) if noise > 0.0 else 0):
        row = signals.measures[sensor]
        row.count = _miscounted(signals, sensor, 0, row.count, noise)
        row.queue = _miscounted(signals, sensor, 1, row.queue, noise)
        row.halted = _miscounted(signals, sensor, 2, row.halted, noise)
        row.near = _miscounted(signals, sensor, 3, row.near, noise)
        row.middle = _miscounted(signals, sensor, 4, row.middle, noise)
        row.outer = _miscounted(signals, sensor, 5, row.outer, noise)
        row.longest *= _error(signals, sensor, 6, noise)
