"""The IDM driver who behaves as one of SUMO's does. docs/agreement.md has the method."""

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
