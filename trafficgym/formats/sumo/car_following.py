"""The IDM driver who behaves as one of SUMO's does. docs/agreement.md has the method."""

import math

from trafficgym.scenario.drivers import Driver

# SUMO's drivers follow closely whatever their engine, so IDM's a is well above what that gives.
RESPONSE, RESPONSE_POWER = 3.6, 0.4
DAWDLING = 0.6  # the share of `sigma` that comes off the acceleration, and the s added to T
HEADWAY_GAIN, HEADWAY_OFFSET = 0.95, -0.17  # 1, s
CRITICAL_GAP, CLEARING_MARGIN = 3.0, 1.6  # s


def idm_parameters(
    accel: float, decel: float, tau: float, sigma: float, min_gap: float, is_idm: bool
) -> dict[str, float]:
    """From the values of a vType, by their names in `Driver`."""
    alike = {
        "decel": decel,
        "min_gap": min_gap,
        "critical_gap": CRITICAL_GAP,
        "clearing_margin": CLEARING_MARGIN,
        "spread": 0.0,
    }
    if is_idm or min(accel, tau) <= 0:  # the driver's own checks name a value that is wrong
        return alike | {"accel": accel, "headway": tau}
    engine = accel * (1 - DAWDLING * min(sigma, 1))
    response = max(RESPONSE * accel**RESPONSE_POWER, engine)
    return alike | {
        "accel": response,
        "engine": engine / response,
        "headway": max(HEADWAY_GAIN * tau + DAWDLING * sigma + HEADWAY_OFFSET, tau / 2),
        "dawdle": sigma * accel / 2,
    }


def krauss_parameters(driver: Driver) -> dict[str, float] | None:
    """The values of the vType that gives this driver, if there is one."""
    engine = driver.accel * driver.engine
    accel = engine + 2 * DAWDLING * driver.dawdle
    sigma = 2 * driver.dawdle / accel
    tau = min(
        (driver.headway - DAWDLING * sigma - HEADWAY_OFFSET) / HEADWAY_GAIN, 2 * driver.headway
    )
    found = idm_parameters(accel, driver.decel, tau, sigma, driver.min_gap, is_idm=False)
    is_same = all(
        math.isclose(found.get(name, -1.0), getattr(driver, name), abs_tol=1e-9)
        for name in ("accel", "engine", "headway", "dawdle")
    )
    return (
        {"accel": accel, "tau": tau, "sigma": sigma} if is_same and driver.clearing_margin else None
    )
