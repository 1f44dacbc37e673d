"""The yellow and all-red between any two greens, from the movements that lose and gain right of
way. The programme says how long each movement takes to clear."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trafficgym.scenario.signals import (
    DEFAULT_ALL_RED,
    DEFAULT_YELLOW,
    LETTERS,
    LONGEST_CLEARANCE,
    Signal,
)

_PERMITTED, _PROTECTED = LETTERS.index("g"), LETTERS.index("G")


class Clearances(NamedTuple):
    """Arrays by old green and new green. Times are seconds."""

    yellow: NDArray[np.float64]
    all_red: NDArray[np.float64]
    hold: NDArray[np.float64]  # of the new green, in place of an all-red that it did not need
    ends_protection: NDArray[np.bool_]  # protected turns that go on as permitted ones show yellow

    @classmethod
    def fixed(cls, greens: int, yellow: float, all_red: float) -> "Clearances":
        each = np.ones((greens, greens))
        return cls(yellow * each, all_red * each, 0 * each, each < 0)


def clearances(signal: Signal, phases: Sequence[int]) -> Clearances:
    """Between some steps of a signal's programme.

    The yellow is the longest that the programme gives a movement that loses right of way. An
    all-red follows if one of those conflicts with a movement that gains it: the longest that the
    programme has after the one or before the other. Two movements conflict unless the programme
    protects both at once.
    """
    times = np.array([(green.yellow, green.all_red) for green in signal.greens])
    if signal.clearance is not None:
        return Clearances.fixed(len(phases), *times.max(axis=0))
    colours = np.array([[LETTERS.index(c) for c in phase.state] for phase in signal.phases])
    starts = [green.phase for green in signal.greens]
    protected = (colours[starts] == _PROTECTED).astype(np.float32)
    conflicts = (protected.T @ protected == 0).astype(np.float32)

    lowest = _lowest_colours(colours, starts)
    usual = usual_times(times)
    after_green = np.where(times[:, :1] > 0, times, usual)[_next_where(lowest < _PERMITTED)]
    after_protection = times[_next_where(lowest < _PROTECTED)]
    all_reds = np.where(times[:, 1] <= LONGEST_CLEARANCE, times[:, 1], 0)
    before_green = np.roll(all_reds[::-1][_next_where(lowest[::-1] < _PERMITTED)][::-1], 1, axis=0)

    own = np.searchsorted(starts, phases) % len(starts)  # a clearance step goes with the next green
    new, rows = colours[list(phases)], []
    for old, green in zip(new, own, strict=True):
        gains = new > old
        stops = (old >= _PERMITTED) & (new < _PERMITTED)
        is_crossed = gains @ conflicts > 0
        yields = (old == _PROTECTED) & (new == _PERMITTED) & is_crossed
        yields &= after_protection[green, :, 0] > 0
        loses = stops | yields
        yellow, all_red = np.where(stops, after_green[green].T[:, None], 0) + np.where(
            yields, after_protection[green].T[:, None], 0
        )
        starts_across = (old < _PERMITTED) & (new >= _PERMITTED) & (loses @ conflicts > 0)
        needed = np.maximum(all_red * is_crossed, before_green[own] * starts_across).max(axis=1)
        longest = np.maximum(all_red, all_reds.max() * loses).max(axis=1)
        rows.append((yellow.max(axis=1), needed, longest - needed, yields.any(axis=1)))
    return Clearances._make(map(np.array, zip(*rows, strict=True)))


def _lowest_colours(colours: NDArray[np.int64], starts: list[int]) -> NDArray[np.int64]:
    """By green and link, the least right of way from that green to the next, both included."""
    twice, ends = np.tile(colours, (2, 1)), [*starts[1:], starts[0] + len(colours)]
    return np.array([twice[a : b + 1].min(axis=0) for a, b in zip(starts, ends, strict=True)])


def _next_where(holds: NDArray[np.bool_]) -> NDArray[np.int64]:
    """By row and column, the first row from there on, round the cycle, in which it holds."""
    count = len(holds)
    rows = np.where(np.tile(holds, (2, 1)), np.arange(2 * count)[:, None], 2 * count)
    return np.minimum.accumulate(rows[::-1])[::-1][:count] % count


def usual_times(times: NDArray[np.float64]) -> tuple[float, float]:
    """For a movement that the programme stops with no transition at all."""
    yellow, all_red = np.where(times <= LONGEST_CLEARANCE, times, 0).max(axis=0)
    return (yellow, all_red) if yellow else (DEFAULT_YELLOW, DEFAULT_ALL_RED)
