"""Random numbers as pure functions of (seed, subject, purpose), so that no order matters."""

import numpy as np

from trafficgym.jit import Unsigned, kernel

SPEED, ACCEL, DECEL, HEADWAY, CRITICAL, LANE, STAGGER, REROUTES, PHASE, NOISE = range(10)
ARRIVAL, WALKING, CONNECTED, FAILURE, MISCOUNT = range(10, 15)
POSITION, TASTE = 1 << 32, 2 << 32  # plus a tick, plus a road
SPEED_AGAIN, DIVERSION = 3 << 32, 4 << 32  # plus an attempt, plus a road


@kernel
def _mix(bits: Unsigned) -> Unsigned:
    """The finaliser of SplitMix64."""
    word = np.uint64(bits)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))  # type: ignore[return-value]


@kernel
def _bits(seed: Unsigned, subject: Unsigned, purpose: Unsigned) -> int:
    """The finaliser leaves zero as it is, so each stage counts from one, as SplitMix64 does."""
    golden = np.uint64(0x9E3779B97F4A7C15)
    return _mix(_mix(seed + golden * subject + golden) + golden * purpose + golden)  # type: ignore[arg-type]


@kernel
def uniform(seed: Unsigned, subject: int, purpose: int) -> float:
    """From 0 up to, but not including, 1."""
    return (_bits(seed, subject, purpose) & 0xFFFFFF) / 16777216.0


@kernel
def normal(seed: Unsigned, subject: int, purpose: int) -> float:
    """Mean 0 and deviation 1, within 3.5: the sum of four uniform numbers."""
    bits = _bits(seed, subject, purpose)
    total = (bits & 0xFFFF) + (bits >> 16 & 0xFFFF) + (bits >> 32 & 0xFFFF) + (bits >> 48 & 0xFFFF)
    return (total - 131070) / 37837.2
