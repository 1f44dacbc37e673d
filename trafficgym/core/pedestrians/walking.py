"""People walk to a kerb, wait for their turn, and cross.

Nobody steps into the path of a vehicle that could not stop for them in comfort. They go round a
standing vehicle, so that they never wait for one who waits for them.
"""

from trafficgym.core import draws
from trafficgym.core.driving.idm import ticks_in
from trafficgym.core.model import Crosswalk, CrosswalkZone
from trafficgym.core.occupancy import front, rear, wake
from trafficgym.core.pedestrians.state import Activity, Person
from trafficgym.core.signals.walks import shows_walk
from trafficgym.core.state import State
from trafficgym.jit import kernel, optional

SPREAD = 0.1  # the relative deviation of walking speeds
KERB = -0.1  # m along a crosswalk, at which people wait
COMFORTABLE = 3.0  # m/s2
NOTICED = 10.0  # m before a driver's path, from which the driver waits for someone
APPROACH = 4.0  # m before the kerb, from which a driver can tell that someone will cross
MARGIN = 1.0  # m past a driver's path, up to which the driver waits
FLOW = 1.2  # people who step off a kerb in a second, for each metre of the crosswalk's width


@optional
def move_people(s: State) -> None:
    layer = s.pedestrians
    while layer.next_outing < len(layer.outings):
        if layer.outings[layer.next_outing].tick > s.tick:
            break
        _set_out(s, layer.next_outing)
        layer.next_outing += 1
    kept = 0
    for i in range(layer.active_count):
        person = layer.people[layer.active[i]]
        if person.since <= s.tick:
            _move(s, person)
        elif person.since - s.tick <= ticks_in(s, APPROACH / person.speed):
            _approach(s, person)
        layer.active[kept] = layer.active[i]
        kept += person.activity != Activity.DONE
    layer.active_count = kept


@kernel
def _set_out(s: State, index: int) -> None:
    layer = s.pedestrians
    person, deviation = layer.people[index], draws.normal(s.seed, index, draws.WALKING)
    person.speed = layer.outings[index].speed * (1.0 + SPREAD * min(max(deviation, -2.0), 2.0))
    _begin_leg(s, person, layer.outings[index].leg)
    layer.active[layer.active_count] = index
    layer.active_count += 1


@kernel
def _begin_leg(s: State, person: Person, leg: int) -> None:
    row = s.model.walk_legs[leg]
    person.leg, person.position = leg, KERB
    person.activity = Activity.DONE if row.crosswalk < 0 else Activity.WALKING
    person.since = s.tick + ticks_in(s, row.after / person.speed)


@kernel
def _move(s: State, person: Person) -> None:
    if person.activity == Activity.DONE:
        return
    index = s.model.walk_legs[person.leg].crosswalk
    crosswalk, button = s.model.crosswalks[index], s.signals.crosswalks[index]
    totals = s.sensor_totals[crosswalk.sensor]
    if person.activity == Activity.WALKING:
        person.activity = Activity.WAITING
        button.called = button.called if button.waiting else s.tick
        button.waiting += 1
    free_at = max(s.pedestrians.free_at[index], s.tick)
    if person.activity == Activity.WAITING and free_at < s.tick + 1 and _may_start(s, index):
        s.pedestrians.free_at[index] = free_at + s.rate / (FLOW * crosswalk.width)
        person.activity, button.entered = Activity.CROSSING, s.tick
        button.waiting -= 1
        totals.passed += 1
    if person.activity == Activity.WAITING:
        person.longest = max(person.longest, s.tick + 1 - person.since)
    elif _step_on(s, person, crosswalk):
        if person.position >= crosswalk.length:
            _begin_leg(s, person, person.leg + 1)
        return
    person.delay += 1
    totals.waited += 1
    totals.delay += s.dt


@kernel
def _approach(s: State, person: Person) -> None:
    """Drivers also wait for someone who is about to step off the kerb, with the right to."""
    leg = s.model.walk_legs[person.leg]
    crosswalk = s.model.crosswalks[leg.crosswalk]
    if shows_walk(s.signals, leg.crosswalk) if crosswalk.sensor else crosswalk.has_priority:
        _be_seen(s, crosswalk, leg.is_reversed, KERB)


@kernel
def _may_start(s: State, index: int) -> bool:
    crosswalk = s.model.crosswalks[index]
    if crosswalk.sensor:
        return shows_walk(s.signals, index)
    for z in range(crosswalk.first_zone, crosswalk.first_zone + crosswalk.zones):
        if not crosswalk.has_priority and _is_threatened(s, s.model.crosswalk_zones[z], 0.0):
            return False
    return True


@kernel
def _is_threatened(s: State, zone: CrosswalkZone, braking: float) -> bool:
    """By a moving vehicle that could not stop before the zone by braking so hard."""
    p = s.segments[zone.connector].head
    while p:
        claim = s.occupancies[p]
        speed = s.driving.speed[claim.vehicle]
        is_close = speed * speed >= 2.0 * braking * (zone.enter - front(s, claim))
        if speed > 0.0 and is_close and rear(s, claim) <= zone.leave:
            return True
        p = claim.behind
    return False


@kernel
def _start_of(crosswalk: Crosswalk, zone: CrosswalkZone, is_reversed: bool) -> float:
    """Along the person's own direction."""
    return crosswalk.length - zone.end if is_reversed else zone.start


@kernel
def _step_on(s: State, person: Person, crosswalk: Crosswalk) -> bool:
    """Returns whether the person could. Either way, drivers get to know of it."""
    is_reversed = s.model.walk_legs[person.leg].is_reversed
    zones = range(crosswalk.first_zone, crosswalk.first_zone + crosswalk.zones)
    position = person.position + person.speed * s.dt
    for z in zones:
        zone = s.model.crosswalk_zones[z]
        start = _start_of(crosswalk, zone, is_reversed)
        if (person.position < start) & (start <= position) and _is_threatened(s, zone, COMFORTABLE):
            position = person.position
    _be_seen(s, crosswalk, is_reversed, position)
    has_moved, person.position = position > person.position, position
    return has_moved


@kernel
def _be_seen(s: State, crosswalk: Crosswalk, is_reversed: bool, position: float) -> None:
    for z in range(crosswalk.first_zone, crosswalk.first_zone + crosswalk.zones):
        zone, seen = s.model.crosswalk_zones[z], s.pedestrians.zones[z]
        into = position - _start_of(crosswalk, zone, is_reversed)
        is_near = (into >= -NOTICED) & (into <= zone.end - zone.start + MARGIN)
        if is_near & (seen.near < s.tick - 1):  # from then on, drivers look in every tick
            _wake_drivers(s, zone.connector)
        seen.near = s.tick if is_near else seen.near
        seen.inside = s.tick if is_near & (into >= 0.0) else seen.inside


@kernel
def _wake_drivers(s: State, connector: int) -> None:
    p = s.segments[connector].head
    while p:
        wake(s, s.occupancies[p].vehicle)
        p = s.occupancies[p].behind
