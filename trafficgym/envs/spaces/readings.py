"""What users' own observations, rewards and controllers are given."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.envs.spaces.layout import Shape

_SIGNAL = ("phase", "age", "may_change")


class Readings:
    """Arrays with a row for each slot (one agent of one environment), in vehicles and seconds.

    Lane readings, such as `queue`, have the shape (slots, lanes) and phase readings (slots,
    phases), padded with zeros; `exists` and `is_allowed` say which entries count. `serves` is
    (slots, phases, lanes). docs/environments.md lists them all.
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
        for block, names in (
            (self._lanes, self._shape.lane_features),
            (self._phases, self._shape.phase_features),
            (self._signal, _SIGNAL),
        ):
            if name in names:
                values = block[..., names.index(name)]
                is_flag = name in ("exists", "is_allowed", "may_change")
                return values.astype(bool if is_flag else int if name == "phase" else np.float32)
        known = (*self._shape.lane_features, *self._shape.phase_features, *_SIGNAL, "serves")
        raise AttributeError(f"there is no reading {name!r}; there are {', '.join(known)}")
