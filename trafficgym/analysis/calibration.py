"""Fits IDM to leader-follower trajectories, by simulating each follower and minimising the
error in spacing."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from scipy.optimize import least_squares

from trafficgym.analysis.diagrams import equilibrium
from trafficgym.analysis.following import Following, follow_leader
from trafficgym.analysis.pairs import Pair, read_pairs
from trafficgym.formats.native import VERSION
from trafficgym.scenario.drivers import Driver

BOUNDS = {
    "max_speed": (3, 55),
    "headway": (0.1, 5),
    "min_gap": (0.5, 10),
    "accel": (0.2, 5),
    "decel": (0.3, 4.5),
}
HELD_OUT = 4  # every so many pairs
NUDGE, TELLING = (
    1.25,
    0.005,
)  # a parameter is identified if this factor raises the error by this share
STARTS = ((15, 1.0, 2, 2, 2.5), (30, 1.5, 2, 1, 1.5), (20, 0.7, 4, 1, 3))


@dataclass(frozen=True)
class Calibration:
    driver: Driver
    unidentified: tuple[str, ...]  # parameters that the data hardly constrain
    error: float  # m: the root mean square error in spacing, on the pairs that were fitted
    held_out_error: float  # and on the others; NaN if there are too few pairs to leave any out
    default_error: float  # the default driver's, on those same others
    pairs: int
    held_out: int

    def to_yaml(self) -> str:
        """A file that a scenario can list under `drivers`."""
        values = {name: getattr(self.driver, name) for name in ("name", *BOUNDS)}
        return yaml.safe_dump({"version": VERSION, "drivers": [values]}, sort_keys=False)

    def __str__(self) -> str:
        lines = [
            f"{name:10}{getattr(self.driver, name):7.2f}"
            + ("  (the data do not identify this)" if name in self.unidentified else "")
            for name in BOUNDS
        ]
        lines.append(
            f"Spacing error: {self.error:.2f} m on {self.pairs - self.held_out} fitted pairs."
        )
        if self.held_out:
            lines.append(
                f"On {self.held_out} pairs left out: {self.held_out_error:.2f} m; the default driver has {self.default_error:.2f} m."
            )
        densities, flows = equilibrium(self.driver, self.driver.max_speed)
        lines.append(
            f"Its fundamental diagram peaks at {flows.max():.0f} vehicles/h, at {densities[flows.argmax()]:.0f} vehicles/km."
        )
        return "\n".join(lines)


def _residuals(values: Any, pairs: Sequence[Pair]) -> Any:
    errors = []
    for pair in pairs:
        run = Following(
            steps=np.diff(pair.time),
            leader_rear=pair.leader_rear,
            leader_speed=pair.leader_speed,
            position=pair.position.copy(),
            first_speed=pair.speed[0],
        )
        follow_leader(run, *map(float, values))
        errors.append(run.position - pair.position)
    return np.concatenate(errors)


def _error(values: Any, pairs: Sequence[Pair]) -> float:
    return float(np.sqrt(np.mean(_residuals(values, pairs) ** 2))) if pairs else math.nan


def _fit(pairs: Sequence[Pair], start: Any, fixed: int = -1) -> Any:
    free = np.arange(len(BOUNDS)) != fixed
    low, high = np.array(list(BOUNDS.values()), float).T[:, free]
    values = np.array(start, float)

    def residuals(chosen: Any) -> Any:
        values[free] = chosen
        return _residuals(values, pairs)

    values[free] = least_squares(
        residuals,
        values[free].clip(low, high),
        bounds=(low, high),
        diff_step=2e-3,
        x_scale="jac",
        max_nfev=60,
    ).x
    return values


def _is_identified(pairs: Sequence[Pair], best: Any, index: int) -> bool:
    """Whether the fit gets worse on both sides of a value, even when the others adapt."""
    enough = _error(best, pairs) * (1 + TELLING) + 0.005
    nudged = [
        np.where(np.arange(len(best)) == index, best * factor, best)
        for factor in (NUDGE, 1 / NUDGE)
    ]
    return all(_error(_fit(pairs, start, index), pairs) > enough for start in nudged)


def calibrate(
    csv: str | Path, columns: Mapping[str, str] | None = None, name: str = "calibrated"
) -> Calibration:
    """`columns` maps the names in `pairs.COLUMNS` to the file's own headers."""
    pairs = read_pairs(Path(csv), columns)
    held_out = pairs[HELD_OUT - 1 :: HELD_OUT] or pairs[1:][-1:]
    fitted = [pair for pair in pairs if not any(pair is other for other in held_out)]
    best = min((_fit(fitted, start) for start in STARTS), key=lambda values: _error(values, fitted))
    usual = [getattr(Driver(), parameter) for parameter in BOUNDS]
    values: dict[str, Any] = dict(zip(BOUNDS, best.round(3).tolist(), strict=True))
    return Calibration(
        Driver(name, **values),
        tuple(
            parameter for i, parameter in enumerate(BOUNDS) if not _is_identified(fitted, best, i)
        ),
        _error(best, fitted),
        _error(best, held_out),
        _error(usual, held_out),
        len(pairs),
        len(held_out),
    )
