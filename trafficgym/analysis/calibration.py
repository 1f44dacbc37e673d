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
    "decel": (0.5, 4.5),
}
FOLDS = 4
NUDGE, TELLING = (
    1.25,
    0.005,
)  # a parameter is identified if this factor raises the error by this share
STARTS = ((15, 1.0, 2, 2, 2.5), (30, 1.5, 2, 1, 1.5), (20, 0.7, 4, 1, 3))


@dataclass(frozen=True)
class Calibration:
    """Errors are the root mean square error in spacing, in metres."""

    driver: Driver  # fitted to all pairs
    unidentified: tuple[str, ...]  # parameters that the data hardly constrain
    error: float
    held_out_error: float  # each pair judged by a fit that left it out; NaN with only one pair
    default_error: float  # the default driver's, on the same pairs
    pairs: int

    def to_yaml(self) -> str:
        """A file that a scenario can list under `drivers`."""
        values = {name: getattr(self.driver, name) for name in ("name", *BOUNDS)}
        return yaml.safe_dump({"version": VERSION, "drivers": [values]}, sort_keys=False)

    def __str__(self) -> str:
        flags = dict.fromkeys(self.unidentified, "  (the data do not identify this)")
        lines = [
            f"{name:10}{getattr(self.driver, name):7.2f}{flags.get(name, '')}" for name in BOUNDS
        ]
        lines.append(
            f"Spacing error on {self.pairs} pairs: {self.error:.2f} "
            f"m, or {self.held_out_error:.2f} m "
            f"on pairs left out of the fit; the default driver has {self.default_error:.2f} m."
        )
        densities, flows = equilibrium(self.driver, self.driver.max_speed)
        lines.append(
            f"Its fundamental diagram peaks at {flows.max():.0f} vehicles/h, "
            f"at {densities[flows.argmax()]:.0f} vehicles/km."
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


def _rms(errors: Any) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def _relative(values: Any, pairs: Sequence[Pair]) -> Any:
    """Errors as shares of the gap, so that a few distant followers do not decide the fit."""
    gaps = np.concatenate([pair.leader_rear - pair.position for pair in pairs])
    return _residuals(values, pairs) / np.maximum(gaps, 2.0)


def _fit(pairs: Sequence[Pair], start: Any, fixed: int = -1) -> Any:
    free = np.arange(len(BOUNDS)) != fixed
    low, high = np.array(list(BOUNDS.values()), float).T[:, free]
    values = np.array(start, float)

    def residuals(chosen: Any) -> Any:
        values[free] = chosen
        return _relative(values, pairs)

    options = {"bounds": (low, high), "diff_step": 2e-3, "x_scale": "jac", "max_nfev": 60}
    values[free] = least_squares(residuals, values[free].clip(low, high), **options).x
    return values


def _best_fit(pairs: Sequence[Pair]) -> Any:
    fits = (_fit(pairs, start) for start in STARTS)
    return min(fits, key=lambda values: _rms(_relative(values, pairs)))


def _is_identified(pairs: Sequence[Pair], best: Any, index: int) -> bool:
    """Whether the fit gets worse on both sides of a value, even when the others adapt."""
    enough = _rms(_relative(best, pairs)) * (1 + TELLING) + 5e-4
    is_nudged = np.arange(len(best)) == index
    refits = (_fit(pairs, best * factor**is_nudged, index) for factor in (NUDGE, 1 / NUDGE))
    return all(_rms(_relative(values, pairs)) > enough for values in refits)


def _held_out_error(pairs: Sequence[Pair]) -> float:
    folds = min(FOLDS, len(pairs))
    if folds == 1:
        return math.nan
    errors = []
    for fold in range(folds):
        others = [pair for index, pair in enumerate(pairs) if index % folds != fold]
        errors.append(_residuals(_best_fit(others), pairs[fold::folds]))
    return _rms(np.concatenate(errors))


def calibrate(
    csv: str | Path, columns: Mapping[str, str] | None = None, name: str = "calibrated"
) -> Calibration:
    """`columns` maps the names in `pairs.COLUMNS` to the file's own headers."""
    pairs = read_pairs(Path(csv), columns)
    best, usual = _best_fit(pairs), [getattr(Driver(), parameter) for parameter in BOUNDS]
    values: dict[str, Any] = dict(zip(BOUNDS, best.round(3).tolist(), strict=True))
    return Calibration(
        Driver(name, **values),
        tuple(
            parameter for i, parameter in enumerate(BOUNDS) if not _is_identified(pairs, best, i)
        ),
        _rms(_residuals(best, pairs)),
        _held_out_error(pairs),
        _rms(_residuals(usual, pairs)),
        len(pairs),
    )
