"""How episodes may differ from a scenario, beyond the randomness of its own demand."""

import numpy as np
from msgspec import Struct

from trafficgym.scenario import limits
from trafficgym.scenario.drivers import CLASSES, Driver

STYLES = ("normal", "aggressive", "cautious")
JITTER = 60.0  # s, for departures that would else be the same on every seed


class Variation(Struct, frozen=True, forbid_unknown_fields=True):
    demand: tuple[float, float] = (
        1.0,
        1.0,
    )  # each episode scales the demand by a factor in this range
    jitter: float = 0.0  # s by which a departure may come early or late
    drivers: bool | tuple[float, float, float] = False  # shares of STYLES; True draws them

    def __post_init__(self) -> None:
        if not 0 <= self.demand[0] <= self.demand[1] <= 100:
            raise ValueError(f"demand is {self.demand}, expected (low, high) within 0 to 100")
        if not 0 <= self.jitter <= limits.DURATION:
            raise ValueError(f"jitter is {self.jitter}, expected 0 or more seconds")
        if not isinstance(self.drivers, bool) and not min(self.drivers) >= 0 < sum(self.drivers):
            raise ValueError(f"drivers is {self.drivers}, expected shares of {', '.join(STYLES)}")

    def draw(self, seed: int) -> tuple[float, tuple[float, ...] | None]:
        """One episode's demand factor and shares of driving styles."""
        if self.demand[0] == self.demand[1] and self.drivers is False:
            return self.demand[0], None
        rng = np.random.default_rng([seed, 0, 1])
        factor = rng.uniform(*self.demand)
        if self.drivers is False:
            return factor, None
        shares = rng.dirichlet((2, 1, 1)) if self.drivers is True else np.array(self.drivers, float)
        return factor, tuple(shares / shares.sum())


def styled(driver: Driver, style: str) -> dict[str, float]:
    """The values of a driver who differs from this one as that class does from `normal`."""
    scaled = (
        "speed_factor",
        "accel",
        "decel",
        "headway",
        "politeness",
        "threshold",
        "critical_gap",
    )
    usual, other = CLASSES["normal"], CLASSES[style]
    return {
        name: getattr(driver, name) * (getattr(other, name) / getattr(usual, name))
        for name in scaled
    }
