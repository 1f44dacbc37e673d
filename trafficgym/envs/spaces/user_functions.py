"""Calls users' own observation and reward functions, and checks what they give."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.envs.spaces.layout import Shape
from trafficgym.envs.spaces.readings import Function, Readings


class UserFunction:
    """An observation function, or all the reward functions, and the readings that they were last
    given: a row for each of some signals."""

    def __init__(
        self,
        functions: Sequence[Function],
        role: str,
        shape: Shape,
        signals: Sequence[Sequence[str]],
    ) -> None:
        self.functions, self.role, self.shape = functions, role, shape
        self.names = [getattr(each, "__name__", type(each).__name__) for each in functions]
        self._signals = [id for ids in signals for id in ids]
        self._env = np.repeat(np.arange(len(signals)), [len(ids) for ids in signals])
        self.values: tuple[Any, Any] = (0.0, 0.0)  # now, and a step ago; replaced, never written

    @property
    def readings(self) -> Readings:
        now, before = self.values
        return Readings(now, self.shape, Readings(before, self.shape))

    def __call__(self, values: NDArray[np.float32], restarted: Any, has_stepped: bool) -> list[Any]:
        """Without a step, only the restarted environments have changed."""
        now = values.reshape(len(self._env), -1).copy()
        before = self.values[0 if has_stepped else 1]
        self.is_new = np.isin(self._env, restarted) if len(restarted) else self._env < 0
        self.values = now, np.where(self.is_new[:, None], now, before) if len(restarted) else before
        return [function(self.readings) for function in self.functions]

    def check_shape(self, result: NDArray[Any], *row: int, which: int = 0) -> None:
        if result.shape != (expected := (len(self._env), *row)):
            raise ValueError(
                f"the {self.role} function {self.names[which]} gave the shape {result.shape}, "
                f"expected {expected}"
            )

    def check_finite(self, result: NDArray[Any], which: int = 0) -> None:
        if not np.isfinite(result).all():
            at = np.argwhere(~np.isfinite(result))[0]
            raise ValueError(
                f"the {self.role} function {self.names[which]} gave {result[tuple(at)]} for "
                f"signal {self._signals[at[0]]!r}, expected finite numbers"
            )


def identity_of(choice: Any) -> Any:
    """Plain data that is equal for two functions with the same code and the same constants."""
    code = getattr(choice, "__code__", None)
    if code is None:
        return (type(choice).__qualname__, repr(choice)) if callable(choice) else choice
    cells = [cell.cell_contents for cell in getattr(choice, "__closure__", None) or ()]
    values = (*code.co_consts, *(choice.__defaults__ or ()), *cells)
    return code.co_code, code.co_names, [v for v in values if isinstance(v, int | float | str)]
