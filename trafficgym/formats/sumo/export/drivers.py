"""Turns drivers into SUMO's vehicle types."""

from xml.etree.ElementTree import Element

from trafficgym.formats.sumo.car_following import krauss_parameters
from trafficgym.formats.sumo.export.elements import element, parameters
from trafficgym.formats.sumo.own_parameters import DRIVER_FIELDS, PREFIX
from trafficgym.formats.sumo.vehicle_types import EAGERNESS, read_type
from trafficgym.scenario import limits
from trafficgym.scenario.drivers import Driver

EMERGENCY_DECEL = 9.0  # m/s2, SUMO's default for a car
USUAL_GAP = 6.0  # s, about the critical gap of a driver of SUMO's who leaves no margin


def is_idm(driver: Driver) -> bool:
    """Otherwise it stands for one of SUMO's own drivers, and becomes that again."""
    return krauss_parameters(driver) is None


def vehicle_type(driver: Driver, id: str, vehicle_class: str, overtakes: bool) -> Element:
    following: dict[str, object] = {**(krauss_parameters(driver) or {})}
    if not following:
        following = {
            "carFollowModel": "IDM",
            "accel": driver.accel,
            "tau": driver.headway,
        }
    if not driver.clearing_margin:
        following["jmTimegapMinor"] = max(driver.critical_gap - USUAL_GAP, 0.0)
    bounds = driver.min_speed_factor, driver.max_speed_factor
    factor = ",".join(f"{v:g}" for v in (driver.speed_factor, driver.speed_spread, *bounds))
    written = element(
        "vType",
        id=id,
        vClass=vehicle_class,
        length=driver.length,
        width=driver.width,
        minGap=driver.min_gap,
        maxSpeed=driver.max_speed,
        desiredMaxSpeed=min(driver.desired_max_speed, limits.SPEED),
        speedFactor=f"normc({factor})",
        decel=driver.decel,
        emergencyDecel=EMERGENCY_DECEL
        if is_idm(driver) and driver.decel < EMERGENCY_DECEL
        else None,
        **following,
        **({} if overtakes else dict.fromkeys(EAGERNESS, 0)),
    )
    read = read_type(written)  # the parameters give back what this loses
    own = {name: getattr(driver, name) for name in DRIVER_FIELDS}
    written.extend(parameters({PREFIX + k: v for k, v in own.items() if v != getattr(read, k)}))
    return written
