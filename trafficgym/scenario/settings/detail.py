"""The part of a network that is simulated vehicle by vehicle. The rest runs as queues."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from trafficgym.scenario import limits
from trafficgym.scenario.errors import ScenarioError, is_real, raise_any
from trafficgym.scenario.network import Network


class Detail(Struct, frozen=True, forbid_unknown_fields=True):
    """The junctions of some signals, those within a distance of them, and those in a polygon."""

    signals: Sequence[str] | None = None  # None: those that agents control
    distance: float = 0.0  # m, in a straight line
    polygon: Sequence[tuple[float, float]] = ()

    def __post_init__(self) -> None:
        if isinstance(self.signals, str):
            raise ValueError(f"signals is {self.signals!r}, expected a list of ids")
        if not is_real(self.distance) or not self.distance >= 0:
            raise ValueError(f"distance is {self.distance!r}, expected 0 or more metres")
        corners = np.array(self.polygon, float)
        is_polygon = corners.ndim == 2 and len(corners) > 2 and corners.shape[1] == 2
        if corners.size and not (is_polygon and (abs(corners) <= limits.COORDINATE).all()):
            raise ValueError(f"polygon is {self.polygon!r}, expected three or more (x, y) points")
        msgspec.structs.force_setattr(self, "polygon", tuple(map(tuple, corners.tolist())))
        if self.signals is not None:
            msgspec.structs.force_setattr(self, "signals", tuple(self.signals))

    def around(self, controlled: Sequence[str]) -> "Detail":
        """With the controlled signals, unless it names its own or is only a polygon."""
        if self.signals is not None or (self.polygon and not self.distance):
            return self
        return msgspec.structs.replace(self, signals=controlled)

    def junctions(self, network: Network) -> NDArray[np.bool_]:
        """Which of the network's are inside."""
        from matplotlib.path import Path
        from scipy.spatial import KDTree

        named, known = set(self.signals or ()), {signal.id for signal in network.signals}
        raise_any([f"detail: unknown signal {id!r}" for id in sorted(named - known)])
        if self.distance and not named:
            raise ScenarioError("detail: a distance needs signals to be measured from")
        points = np.array([(junction.x, junction.y) for junction in network.junctions])
        inside = np.array([any(c.signal in named for c in j.connectors) for j in network.junctions])
        if inside.any():
            inside |= KDTree(points[inside]).query(points)[0] <= self.distance
        if self.polygon:
            enclosed = Path(self.polygon).contains_points(points)
            if not enclosed.any():
                low, high = (tuple(end.round().tolist()) for end in (points.min(0), points.max(0)))
                raise ScenarioError(
                    f"detail: the polygon holds no junction; they span {low} to {high}"
                )
            inside |= enclosed
        return inside


def detail_of(given: Any) -> Detail | None:
    """From a `Detail`, a dict of its fields, or None."""
    if given is None or isinstance(given, Detail):
        return given
    if isinstance(given, dict) and given.keys() <= set(Detail.__struct_fields__):
        return Detail(**given)
    raise ValueError(f"detail is {given!r}, expected a Detail of signals, distance and polygon")
