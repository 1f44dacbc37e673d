"""The IDM driver who behaves as one of SUMO's does. docs/agreement.md has the method."""

import math

ACCEL_PIVOT, HEADWAY_GAIN, CRITICAL_GAP = 3.0, 0.95, 7.0  # m/s2, 1, s
USUAL_GAP = 2.5  # m
GAP_TIME = 0.12  # s/m: IDM's discharge depends on the standing gap by this much more than SUMO's


def idm_parameters(
    accel: float, decel: float, tau: float, sigma: float, min_gap: float, is_idm: bool
) -> dict[str, float]:
    """From the values of a vType, by their names in `Driver`."""
    headway = HEADWAY_GAIN * tau + GAP_TIME * (USUAL_GAP - min_gap)
    return {
        "dawdle": 0.0 if is_idm else sigma * accel / 2,
        "accel": accel if is_idm else math.sqrt(max(accel, 0.0) * ACCEL_PIVOT),
        "decel": decel,
        "headway": tau if is_idm or tau <= 0 else max(headway, tau / 2),
        "min_gap": min_gap,
        "critical_gap": CRITICAL_GAP,
        "spread": 0.0,
    }
