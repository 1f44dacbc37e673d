"""Adds up the CO2 and the stops of all vehicles, from a look at each once a second.

The sums are of 32-bit whole numbers, so that they run as vector code and depend on no order.
"""

import numpy as np

from trafficgym.core.driving.idm import real
from trafficgym.core.driving.movement import whole_vectors
from trafficgym.core.driving.state import WAITING_SPEED
from trafficgym.core.measure.exhaust import Exhaust, co2_of_a_stop, co2_rate
from trafficgym.core.meso.state import QueuedVehicle
from trafficgym.core.state import State
from trafficgym.jit import flagged, kernel, subroutine

CHUNK = 2048  # vehicles, whose mg/s add up within 32 bits


@kernel
def _emitted(s: State, v: int, exhaust: Exhaust) -> int:
    """mg/s. `drive` has left the acceleration that it had in `next_accel`."""
    rate = co2_rate(exhaust, s.driving.speed[v], s.driving.next_accel[v])
    return np.int32(rate)  # type: ignore[return-value]


@kernel
def _own_exhaust(s: State, v: int) -> Exhaust:
    return s.model.drivers[s.vehicles[v].driver].exhaust


@subroutine
def add_co2(s: State) -> None:
    """Follows `drive`. All are first taken for cars, and the few others then put right."""
    car, running = s.model.car_exhaust[0], whole_vectors(s)
    rates = -(running - s.count) * int(car.idle)
    for first in range(0, running, CHUNK):
        part = np.int32(0)
        for v in range(first, min(first + CHUNK, running)):
            part = np.int32(part + _emitted(s, v, car))
        rates += int(part)
    for v in flagged(s.measuring.is_no_car, 0, 0 if s.model.has_only_cars else s.count + 1):
        rates += _emitted(s, v, _own_exhaust(s, v)) - _emitted(s, v, car)
    s.measuring.co2 += rates * s.second * s.signals.model.dt
    if len(s.signals.emissions):
        seconds = real(s.second) * s.dt
        for v in range(1, s.count + 1):
            rate = _emitted(s, v, _own_exhaust(s, v))
            s.signals.emissions[s.sensing[v].delayed_by].co2 += rate * seconds
        for sensor in range(len(s.signals.emissions)):  # those who wait to enter idle, as cars
            s.signals.emissions[sensor].co2 += s.sensor_totals[sensor].backlog * car.idle * seconds


@subroutine
def add_stops(s: State) -> None:
    """Follows `progress`, which excuses those who begin to dwell."""
    was_moving, speed, stops = s.measuring.was_moving, s.driving.speed, np.int32(0)
    for v in range(1, s.count + 1 if len(s.signals.emissions) else 0):
        has_stopped = was_moving[v] & (speed[v] < WAITING_SPEED)
        s.signals.emissions[s.sensing[v].delayed_by].stops += has_stopped
    for v in range(whole_vectors(s)):
        is_moving = speed[v] >= WAITING_SPEED
        stops = np.int32(stops + (was_moving[v] & (not is_moving)))
        was_moving[v] = is_moving
    s.measuring.stops += int(stops)


@kernel
def add_queued_emissions(
    s: State, queued: QueuedVehicle, free_time: float, has_stopped: bool
) -> None:
    """An estimate, since its totals were updated: it cruises, and idles for the time it loses."""
    exhaust = s.model.drivers[queued.driver].exhaust
    lost = real(s.tick - queued.since) * s.dt - free_time
    co2 = free_time * co2_rate(exhaust, queued.cruise, 0.0) + lost * exhaust.idle
    co2 += co2_of_a_stop(exhaust, queued.cruise, queued.decel) if has_stopped else 0.0
    s.measuring.co2 += co2
    s.measuring.stops += has_stopped
    if len(s.signals.emissions):
        s.signals.emissions[queued.charged_to].co2 += co2
        s.signals.emissions[queued.charged_to].stops += has_stopped
