"""Drivers and their vehicles."""

from msgspec import Struct

from trafficgym.scenario import limits
from trafficgym.scenario.errors import out_of_range


class Driver(Struct, frozen=True, forbid_unknown_fields=True):
    """A class of drivers. Each vehicle draws its own values around these."""

    name: str = "normal"
    vehicle_class: str = "passenger"  # decides which lanes it may use
    length: float = 5.0  # m
    width: float = 1.8  # m
    max_speed: float = 55.0  # m/s
    speed_factor: float = 1.0  # desired speed over the limit
    speed_spread: float = 0.05  # standard deviation of that factor
    dawdle: float = 0.0  # m/s below its desired speed that it cruises; this counts as delay
    accel: float = 2.3  # m/s2, IDM's a
    decel: float = 2.5  # m/s2, IDM's b
    headway: float = 0.95  # s, IDM's T
    min_gap: float = 2.0  # m, IDM's s0
    politeness: float = 0.3  # MOBIL's p
    threshold: float = 0.1  # m/s2, the gain that makes a lane change worth it
    bias: float = 0.2  # m/s2 towards the kerb lane; negative favours the inner lanes
    critical_gap: float = 5.0  # s, at junctions
    spread: float = 0.1  # relative deviation of accel, decel, headway and critical_gap
    min_speed_factor: float = 0.0  # a factor outside these two is drawn again
    max_speed_factor: float = 100.0
    desired_max_speed: float = 1e4  # m/s; like a limit, it is multiplied by the factor
    engine: float = 1.0  # the share of `accel` that it can reach on a free road
    clearing_margin: float = 0.0  # s; above 0, it gives way unless it can be across so much sooner
    occupancy: float = 1.0  # people on board
    has_priority: bool = False  # it calls and extends actuated greens

    def problems(self) -> list[str]:
        return out_of_range(f"driver {self.name!r}", self, _RANGES)


_RANGES = {
    "length": (0.1, 1000),
    "occupancy": (0, 10_000),
    "width": (0.2, 100),
    "max_speed": (0.2, limits.SPEED),
    "speed_factor": (0.1, 3),
    "speed_spread": (0, 1),
    "dawdle": (0, 20),
    "accel": (0.1, 20),
    "decel": (0.1, 20),
    "headway": (0.1, 20),
    "min_gap": (0.0, 20),
    "politeness": (-5, 5),
    "threshold": (0, 20),
    "bias": (-20, 20),
    "critical_gap": (0, 60),
    "spread": (0, 0.4),
    "min_speed_factor": (0, 3),
    "max_speed_factor": (0.1, 100),
    "desired_max_speed": (0.2, 1e4),
    "engine": (0.01, 1),
    "clearing_margin": (0, 60),
}

CLASSES = {
    driver.name: driver
    for driver in (
        Driver(),
        Driver(
            "aggressive",
            speed_factor=1.1,
            accel=2.6,
            decel=3.0,
            headway=0.8,
            min_gap=1.5,
            politeness=0.1,
            threshold=0.05,
            critical_gap=4.2,
        ),
        Driver(
            "cautious",
            speed_factor=0.92,
            accel=1.6,
            decel=1.8,
            headway=1.4,
            min_gap=2.5,
            politeness=0.6,
            threshold=0.15,
            critical_gap=6.2,
        ),
        Driver(
            "truck",
            vehicle_class="truck",
            length=10.0,
            width=2.4,
            max_speed=23.0,
            accel=1.0,
            decel=1.8,
            headway=1.7,
            min_gap=3.0,
            critical_gap=6.5,
        ),
        Driver(
            "bus",
            vehicle_class="bus",
            length=12.0,
            width=2.5,
            max_speed=25.0,
            accel=1.2,
            decel=1.8,
            headway=1.5,
            min_gap=2.5,
            critical_gap=6.5,
            occupancy=20.0,
        ),
    )
}
TOWN_MIX = {"normal": 0.68, "aggressive": 0.14, "cautious": 0.14, "truck": 0.03, "bus": 0.01}
