"""Polylines: arrays of shape (n, 2), in metres."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

Line = NDArray[np.float64]

_T = np.linspace(0, 1, 11)[:, None]
_BEZIER = np.hstack([(1 - _T) ** 3, 3 * (1 - _T) ** 2 * _T, 3 * (1 - _T) * _T**2, _T**3]) + 0j


def polyline(points: ArrayLike) -> Line:
    """The points without immediate repeats; always at least two."""
    line = np.asarray(points, np.float64)
    moved = np.concatenate([[True], (line[1:] != line[:-1]).any(axis=1)])
    return line[moved] if moved.sum() > 1 else line[[0, 0]]


def distances(line: Line) -> NDArray[np.float64]:
    """The distance along the line to each of its points."""
    steps = line[1:] - line[:-1]
    return np.concatenate([[0.0], np.hypot(steps[:, 0], steps[:, 1]).cumsum()])


def length(line: Line) -> float:
    points = line.tolist()
    return sum(map(math.dist, points, points[1:]))


def direction(start: Line, end: Line) -> Line:
    """The unit vector from one point to another."""
    return (end - start) / (math.dist(start, end) or 1.0)


def right_normals(line: Line) -> Line:
    """A unit vector to the right at each point; at a bend, across the mean direction."""
    steps = line[1:] - line[:-1]
    steps = steps / np.maximum(np.hypot(steps[:, :1], steps[:, 1:]), 1e-12)
    mean = np.vstack([steps[:1], steps[1:] + steps[:-1], steps[-1:]])
    return mean[:, ::-1] * (1, -1) / np.maximum(np.hypot(mean[:, :1], mean[:, 1:]), 1e-12)


def cut(line: Line, start: float, end: float) -> Line:
    """The part of the line between two distances along it."""
    along = distances(line)
    kept = np.concatenate([[start], along[(along > start + 0.1) & (along < end - 0.1)], [end]])
    return np.column_stack([np.interp(kept, along, line[:, axis]) for axis in (0, 1)])


def join(before: Line, after: Line) -> Line:
    """A smooth curve from the end of one line to the start of another."""
    behind, start, end, beyond = (complex(*p) for p in (*before[-2:].tolist(), *after[:2].tolist()))
    arm = 0.4 * abs(end - start)
    leaving, arriving = (step / (abs(step) or 1) for step in (start - behind, beyond - end))
    curve = _BEZIER @ np.array([start, start + arm * leaving, end - arm * arriving, end])
    return curve.view(np.float64).reshape(-1, 2)


def heading(start: Line | tuple[float, float], end: Line | tuple[float, float]) -> float:
    return math.atan2(end[1] - start[1], end[0] - start[0])


def turn_angle(before: float, after: float) -> float:
    """From one heading to another, in (-pi, pi]; left is positive."""
    return -((before - after + math.pi) % math.tau - math.pi)
