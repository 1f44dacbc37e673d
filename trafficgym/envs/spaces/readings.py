"""What users' own observations, rewards and controllers are given."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.envs.sensors.details import NEAREST
from trafficgym.envs.spaces.layout import Shape

_SIGNAL = ("phase", "age", "may_change")
_NEAREST = tuple(f"nearest_{name}" for name in NEAREST)


class Readings:
    """Arrays with a row for each slot (one agent of one environment), in vehicles and seconds.

    Lane readings, such as `queue`, have the shape (slots, lanes) and phase readings (slots,
    phases), padded with zeros; `exists` and `is_allowed` say which entries count. `serves` is
    (slots, phases, lanes), and the nearest vehicles are (slots, lanes, vehicles).
    docs/environments.md lists them all.
    """

    def __init__(
        self, values: NDArray[np.float32], shape: Shape, previous: "Readings | None" = None
    ) -> None:
        self._lanes, self._phases, self._signal, self._serves = shape.split(values)
        self._shape, self.previous = shape, previous

    @property
    def serves(self) -> NDArray[np.float32]:
        return self._serves.copy()

    def __len__(self) -> int:
        return len(self._signal)

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in _NEAREST:
            return self._nearest(name)
        for block, names in (
            (self._lanes, self._shape.lane_features),
            (self._phases, self._shape.phase_features),
            (self._signal, _SIGNAL),
        ):
            if name in names:
                values = block[..., names.index(name)]
                is_flag = name in ("exists", "is_allowed", "may_change")
                return values.astype(bool if is_flag else int if name == "phase" else np.float32)
        by_lane = (each for each in self._shape.lane_features if not each.startswith(_NEAREST))
        known = (*by_lane, *_NEAREST, *self._shape.phase_features, *_SIGNAL, "serves")
        raise AttributeError(f"there is no reading {name!r}; there are {', '.join(known)}")

    def _nearest(self, name: str) -> NDArray[Any]:
        at = [i for i, each in enumerate(self._shape.lane_features) if each.startswith(name)]
        if not at:
            raise AttributeError(f"{name} needs the option nearest=, a number of vehicles a lane")
        kind = {"nearest_exists": bool, "nearest_class": int}.get(name, np.float32)
        return self._lanes[..., at[0] : at[-1] + 1].astype(kind)


Function = Callable[[Readings], Any]
