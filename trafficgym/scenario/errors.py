"""What bad input raises."""

import numbers
from collections.abc import Iterator
from contextlib import contextmanager

SHOWN = 1  # problems in the message; `trafficgym check` prints them all


class ScenarioError(ValueError):
    """A scenario cannot be used. `problems` lists every cause that was found."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        more = len(self.problems) - SHOWN
        rest = f" (and {more} more: `trafficgym check` lists them)" if more > 0 else ""
        return "; ".join(self.problems[:SHOWN]) + rest


class ScenarioWarning(UserWarning):
    """Something was read but is not simulated."""


@contextmanager
def located(where: object) -> Iterator[None]:
    """Put a file's or an element's name before the problems raised inside."""
    try:
        yield
    except ScenarioError as error:
        raise ScenarioError(*(f"{where}: {problem}" for problem in error.problems)) from None


def raise_any(problems: list[str]) -> None:
    if problems:
        raise ScenarioError(*problems)


def is_real(value: object) -> bool:
    return isinstance(value, numbers.Real)


def is_whole(value: object) -> bool:
    return isinstance(value, numbers.Integral)


def out_of_range(element: str, owner: object, ranges: dict[str, tuple[float, float]]) -> list[str]:
    """A problem for each named attribute that is outside its range, or is NaN."""
    return [
        f"{element}: {name} is {value}, expected {low:g} to {high:g}"
        for name, (low, high) in ranges.items()
        if not low <= (value := getattr(owner, name)) <= high
    ]
