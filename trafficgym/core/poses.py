"""Positions in the plane, worked out only when someone asks."""

import math

from trafficgym.core.idm import real
from trafficgym.core.jit import Double, Row, Struct, Table, entry, kernel
from trafficgym.core.model import Model
from trafficgym.core.places import front, rear
from trafficgym.core.state import State


class Pose(Row):
    x: Double  # of the front bumper
    y: Double
    heading: Double
    s: float
    d: float  # to the left of the lane's centre
    segment: int


class Poses(Struct):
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


@kernel
def lateral_offset(s: State, v: int) -> float:
    car = s.vehicles[v]
    if car.shadow == 0:
        return 0.0
    done = real(s.tick - car.change_start) / real(car.change_end - car.change_start)
    return car.lateral * (1.0 - done * done * (3.0 - 2.0 * done))


@entry
def find_poses(s: State, poses: Poses) -> None:
    for v in range(1, s.count + 1):
        car, pose = s.vehicles[v], poses.rows[v - 1]
        here, under_rear = s.places[car.here], s.places[car.rear]
        while rear(s, under_rear) > s.model.segments[under_rear.segment].length:
            under_rear = s.places[under_rear.onward]
        pose.segment, pose.s, pose.d = here.segment, front(s, here), lateral_offset(s, v)
        x, y = locate(s.model, here.segment, pose.s)
        rear_x, rear_y = locate(s.model, under_rear.segment, rear(s, under_rear))
        pose.heading = math.atan2(y - rear_y, x - rear_x)
        pose.x, pose.y = x, y
        if car.shadow:
            pose.x -= pose.d * math.sin(pose.heading)
            pose.y += pose.d * math.cos(pose.heading)
