"""Checks the actions that a user gives, and puts them in a row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_indices(actions: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    given = np.asarray(actions)
    if given.shape != shape:
        raise ValueError(f"expected actions of the shape {shape}, not {given.shape}")
    is_whole = given.dtype.kind == "f" and bool(
        ((given == given.round()) & (abs(given) < 1e9)).all()
    )
    if given.dtype.kind not in "iub" and not is_whole:
        raise ValueError(f"expected actions that are whole numbers, not {actions!r}")
    return given.ravel()


def as_ticks(actions: Any, shape: tuple[int, ...], span: Sequence[int]) -> NDArray[Any]:
    """Of green, for continuous actions. Each may be an array of one number."""
    given = np.asarray(actions)
    if given.shape not in (shape, (*shape, 1)):
        raise ValueError(f"expected actions of the shape {shape or (1,)}, not {given.shape}")
    if given.dtype.kind not in "iuf" or not (abs(given) <= 1).all():
        raise ValueError(f"expected actions from -1 to 1, not {actions!r}")
    low, high = span
    return np.rint(low + (given.ravel() + 1.0) * (0.5 * (high - low)))
