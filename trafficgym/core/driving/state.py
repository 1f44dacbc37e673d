"""What car following and lane changing keep."""

from typing import Annotated

from trafficgym.core.indices import (
    VEHICLE,
    OccupancyIndex,
    ScratchFlags,
    ScratchFloats,
    VehicleFlags,
    VehicleFloats,
    VehicleInts,
)
from trafficgym.jit import (
    Along,
    Group,
    Into,
    Ints,
    Long,
    Longs,
    Row,
)

WAITING_SPEED = 0.1  # m/s
COLLISIONS, HARD_BRAKES = range(2)


class SpeedPreference(Row):
    max_speed: float
    speed_factor: float  # on the limit
    dawdle: float  # m/s below the desired speed at which it cruises


class DrivingState(Group):
    """What every vehicle needs in every tick, as columns that `drive` reads as vectors."""

    x: VehicleFloats  # the odometer reading of its front bumper
    speed: VehicleFloats
    waited: VehicleInts  # ticks since it last passed a signal
    leader: Annotated[VehicleInts, Into(VEHICLE)]
    offset: VehicleFloats  # gap = leader's x + offset - x
    stop_at: VehicleFloats  # a line to brake for
    max_x: VehicleFloats  # a reading that it must not pass
    max_accel: VehicleFloats  # from whatever else is in the way
    target_speed: VehicleFloats  # v0, or less for a turn or a lower limit ahead
    inverse_speed: VehicleFloats  # 1 over IDM's v0
    accel: VehicleFloats  # IDM's a, T and s0
    headway: VehicleFloats
    min_gap: VehicleFloats
    engine: VehicleFloats  # the most acceleration that it has, a or less
    braking: VehicleFloats  # 1 / (2 sqrt(a b))
    firm_decel: VehicleFloats  # the hardest that it brakes for a line or a limit
    wake_x: VehicleFloats  # it looks around again at this reading, or at this tick
    wake_tick: VehicleInts
    is_alert: ScratchFlags  # one of those two has come
    lead_x: ScratchFloats
    lead_speed: ScratchFloats
    gap: ScratchFloats
    next_accel: ScratchFloats  # what it wants, and after the move what it had
    awake: Annotated[Ints, Along(VEHICLE, indexed=False), Into(VEHICLE)]  # who looks in this tick
    awake_count: int
    faults: Longs  # COLLISIONS and HARD_BRAKES, which any thread may add to
    updates: Long


class LaneChange(Row):
    """One vehicle's."""

    side: int  # 1 inward, -1 to the kerb
    shadow: OccupancyIndex  # on the lane that it is leaving
    lateral: float  # its offset when the change began
    start: int  # ticks
    end: int
    inner_hint: OccupancyIndex  # near it on the two sides, to search from
    kerb_hint: OccupancyIndex
    courtesy: int  # a trip that it is letting in, until the next field's tick
    courtesy_until: int
    follows: int  # a trip on the next lane that it is dropping behind, likewise
    follows_until: int


class LaneChangeState(Group):
    is_discretionary: bool  # drivers also make changes that their routes do not need
    check_tick: VehicleInts  # when it next thinks of changing lane
    is_due: VehicleFlags  # that tick has come
    is_wanted: ScratchFlags
    count: int
