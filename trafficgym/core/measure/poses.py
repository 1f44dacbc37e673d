"""Positions in the plane, worked out only when someone asks."""

import math
from typing import Any

from trafficgym.core.measure.state import Sample
from trafficgym.core.model import Model
from trafficgym.jit import Double, Row, Struct, Table, entry, kernel


class Pose(Row):
    x: Double  # of the front bumper
    y: Double
    heading: Double


class Poses(Struct):
    samples: Table[Sample]
    rows: Table[Pose]


@kernel
def locate(model: Model, segment: int, along: float) -> tuple[Double, Double]:
    """The point at a distance along a segment. Beyond its ends, the line goes straight on."""
    outline = model.outlines[segment]
    low, high = outline.first_point, outline.first_point + outline.points - 1
    while high - low > 1:
        middle = (low + high) >> 1
        if model.points[middle].along <= along:
            low = middle
        else:
            high = middle
    a, b = model.points[low], model.points[high]
    if along < a.along or along > b.along:
        base = a if along < a.along else b
        share = (along - base.along) / max(math.hypot(b.x - a.x, b.y - a.y), 1e-9)
        return base.x + share * (b.x - a.x), base.y + share * (b.y - a.y)
    share = (along - a.along) / max(b.along - a.along, 1e-9)
    return a.x + share * (b.x - a.x), a.y + share * (b.y - a.y)


@entry
def _find_poses(model: Model, poses: Poses) -> None:
    for i in range(len(poses.samples)):
        sample, pose = poses.samples[i], poses.rows[i]
        x, y = locate(model, sample.segment, sample.s)
        rear_x, rear_y = locate(model, sample.rear_segment, sample.rear_s)
        pose.x, pose.y, pose.heading = x, y, math.atan2(y - rear_y, x - rear_x)
        if sample.d != 0.0:
            pose.x -= sample.d * math.sin(pose.heading)
            pose.y += sample.d * math.cos(pose.heading)


def poses_of(model: Model, samples: Any) -> Any:
    poses = Poses(samples=samples, rows=Pose.zeros(len(samples)))
    _find_poses(model, poses)
    return poses.rows
