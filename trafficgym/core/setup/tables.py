"""The rows of the signals' tables, as they grow signal by signal."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from trafficgym.jit import Row
from trafficgym.scenario.signals import LETTERS

_COLOURS = bytes.maketrans(LETTERS.encode(), bytes(range(len(LETTERS))))


class Tables:
    def __init__(self) -> None:
        self.rows: dict[str, list[Any]] = defaultdict(list)
        self.patterns = bytearray()

    def add(self, name: str, rows: Iterable[Any], first: str, count: str) -> dict[str, int]:
        start = len(self.rows[name])
        self.rows[name].extend(rows)
        return {first: start, count: len(self.rows[name]) - start}

    def add_pattern(self, letters: str) -> int:
        self.patterns += letters.encode().translate(_COLOURS)
        return len(self.patterns) - len(letters)

    def table(self, name: str, row: type[Row]) -> Any:
        """Fields that are left out are zero, and those of an inner row go by their own names."""
        table = row.zeros(len(self.rows[name]))
        for path, _ in row.flattened():
            column = table[path[0]] if len(path) == 1 else table[path[0]][path[1]]
            column[:] = np.array([values.get(path[-1], 0) for values in self.rows[name]])
        return table
