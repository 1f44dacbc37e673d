"""The Intelligent Driver Model, and the kinematics that the other layers reason with."""

import math

from trafficgym.core.driving.state import SpeedPreference
from trafficgym.core.state import State
from trafficgym.jit import kernel

EMERGENCY = 8.0  # m/s2: the hardest braking
FIRM = 4.5  # m/s2: a driver who would have to brake harder for a line cannot stop
FIRMER = 1.25  # times its comfortable braking, that a driver will use for a line
LINE_MARGIN = 0.4  # m short of a line that drivers aim to halt
CREEP = 0.25  # m/s: a braking driver below this speed stops
# A standing driver moves off only for this share of the acceleration of a free road. Without it a
# whole queue would start to creep at once; with it the start travels back as it does on the street.
PULL_AWAY = 0.55
WALKING_PACE = 2.0  # m/s


@kernel
def free_term(speed: float, inverse_speed: float, accel: float, firm_decel: float) -> float:
    """a (1 - (v/v0)^4). `inverse_speed` is 1 / v0."""
    square = speed * inverse_speed * speed * inverse_speed
    return max(accel * (1.0 - square * square), -firm_decel)


@kernel
def accel_limit(
    speed: float, target: float, engine: float, firm_decel: float, rate: float
) -> float:
    """By the engine, and so as not to pass a target speed within the step. A turn limits the speed
    in this way, and not as IDM's v0, or a queue would leave a green in gaps that are too long."""
    return min(max((target - speed) * rate, firm_decel * (-1.0 / FIRMER)), engine)


@kernel
def crowding(
    speed: float, gap: float, lead_speed: float, min_gap: float, headway: float, braking: float
) -> float:
    """(s*/s)^2. `braking` is 1 / (2 sqrt(a b))."""
    ratio = (min_gap + max(0.0, speed * (headway + (speed - lead_speed) * braking))) / max(gap, 0.1)
    return ratio * ratio


@kernel
def stays(speed: float, accel: float, unhindered: float) -> bool:
    return (speed == 0.0) & (accel < PULL_AWAY * unhindered)


@kernel
def advance(speed: float, accel: float, dt: float) -> tuple[float, float]:
    """The new speed and the distance covered, stopping within the step instead of reversing."""
    accel = max(accel, -EMERGENCY)
    new = speed + accel * dt
    distance = (speed + new) * 0.5 * dt if new >= 0.0 else speed * speed * -0.5 / accel
    if (new < CREEP) & (accel < 0.0):
        new = 0.0
    return new, distance


@kernel
def free(s: State, v: int) -> float:
    cars = s.driving
    return free_term(cars.speed[v], cars.inverse_speed[v], cars.accel[v], cars.firm_decel[v])


@kernel
def hindrance(s: State, v: int, gap: float, lead_speed: float) -> float:
    """How much acceleration a leader costs vehicle `v`."""
    return s.driving.accel[v] * crowding(
        s.driving.speed[v],
        gap,
        lead_speed,
        s.driving.min_gap[v],
        s.driving.headway[v],
        s.driving.braking[v],
    )


@kernel
def follow(s: State, v: int, gap: float, lead_speed: float) -> float:
    return free(s, v) - hindrance(s, v, gap, lead_speed)


@kernel
def closing_up(s: State, v: int, gap: float) -> float:
    """The most braking that the last metres call for. There IDM is stiff, and a whole step of it
    would overshoot to a standstill, which makes queues too long."""
    speed = (gap - s.driving.min_gap[v]) / (s.driving.headway[v] + 2.0 * s.dt)
    return min((min(speed, WALKING_PACE) - s.driving.speed[v]) * s.rate, 0.0)


@kernel
def halt(s: State, v: int, distance: float) -> float:
    """For a line: a standing leader, placed so that the vehicle stops just short of it."""
    return max(
        follow(s, v, distance + s.driving.min_gap[v] - LINE_MARGIN, 0.0), -s.driving.firm_decel[v]
    )


@kernel
def can_stop(speed: float, distance: float) -> bool:
    return speed * speed <= 2.0 * FIRM * distance


@kernel
def reach(s: State, v: int, speed: float) -> float:
    """How far ahead a standing obstacle starts to matter, at a speed."""
    return 2.0 + speed * (s.driving.headway[v] + s.dt + speed * s.vehicles[v].stopping)


@kernel
def time_to(s: State, v: int, distance: float) -> float:
    """How soon the vehicle could have covered a distance."""
    speed, accel = s.driving.speed[v], s.driving.engine[v]
    distance = max(distance, 0.0)
    peak = min(
        math.sqrt(speed * speed + 2.0 * accel * distance), max(s.driving.target_speed[v], speed)
    )
    rising = (peak - speed) / accel
    return rising + (distance - 0.5 * (peak + speed) * rising) / max(peak, 0.01)


@kernel
def ticks_in(s: State, seconds: float) -> int:
    """The nearest whole number."""
    return int(seconds * s.rate + 0.5)


@kernel
def real(count: int) -> float:
    """A count in single precision; plain arithmetic with an integer would widen to double."""
    return count


@kernel
def desired_speed(s: State, preference: SpeedPreference, segment: int) -> float:
    return min(preference.max_speed, preference.speed_factor * s.segments[segment].limit)


@kernel
def cruising_speed(desired: float, dawdle: float) -> float:
    return max(desired - dawdle, 0.75 * desired)
