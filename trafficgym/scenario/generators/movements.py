"""Derives a junction's connectors, right of way and signal phases from the roads that meet."""

import math
from collections.abc import Iterator
from itertools import compress, permutations
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from trafficgym.scenario import geometry, limits
from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.network import Connector, Junction, Lane, Road
from trafficgym.scenario.signals import DEFAULT_ALL_RED, DEFAULT_YELLOW, Phase, Signal, programme

Control = Literal[
    "priority", "signal", "right-before-left", "stop", "all-way-stop", "zipper", "roundabout"
]
TurnsAcross = Literal["protected", "permissive", "split"]
KERB, STRAIGHT, ACROSS = "kerb", "straight", "across"  # turns, named for either side of the road
STRAIGHT_WITHIN = math.radians(40)
SIDEWAYS = 4.0  # m/s2 that drivers accept in a curve
KINK = math.radians(15)  # nobody slows for less
SIGHT = 4.0  # m before the line, from where a minor road sees the major one


class Arm(NamedTuple):
    road: Road
    heading: float  # away from the junction
    priority: int
    turns: tuple[str, ...] | None  # of the lanes that are not pockets
    pockets: tuple[int, int] = (0, 0)  # lanes, at the kerb and on the inside


class _Movement(NamedTuple):
    arm: Arm
    source: Lane
    target: Lane
    angle: float  # positive across the oncoming traffic
    turn: str


def build_junction(
    junction: Junction,
    incoming: list[Arm],
    outgoing: list[Arm],
    side: int,
    control: Control,
    green: float,
    offset: float,
    turns_across: TurnsAcross,
) -> tuple[Junction, Signal | None]:
    """`side` is 1 where traffic keeps right and -1 where it keeps left."""
    moves = list(_movements(incoming, outgoing, side, control))
    if len(moves) > limits.CONNECTORS_PER_JUNCTION:
        raise ScenarioError(f"junction {junction.id!r}: too many roads meet here")
    if not moves:
        return junction, None
    kinds = {(move.arm.road.id, move.angle): move for move in moves}
    kind_of = [list(kinds).index((move.arm.road.id, move.angle)) for move in moves]
    table = np.array(
        [[_gives_way(a, b, side, control) for b in kinds.values()] for a in kinds.values()]
    )
    yields = table[np.ix_(kind_of, kind_of)]
    must_yield = [any(row) for row in yields.tolist()]
    major = max(move.arm.priority for move in moves)
    connectors = []
    for index, move in enumerate(moves):
        is_minor = move.arm.priority < major
        must_stop = control == "all-way-stop" or (control == "stop" and is_minor)
        shape = geometry.join(move.source.shape, move.target.shape)
        length = max(geometry.length(shape), 0.1)
        curve_speed = (
            math.sqrt(SIDEWAYS * length / abs(move.angle)) if abs(move.angle) > KINK else math.inf
        )
        has_view = control == "signal" or (control == "priority" and not is_minor)
        connector = Connector(
            id=f"{move.source.id}>{move.target.id}",
            source=move.source.id,
            target=move.target.id,
            shape=shape,
            length=length,
            speed=min(move.source.speed, move.target.speed, max(curve_speed, 3.0)),
            rule="s" if must_stop else "g" if must_yield[index] else "G",
            signal=junction.id if control == "signal" else None,
            link=index,
            wait_inside=length / 2 if control == "signal" and move.turn == ACROSS else 0.0,
            keep_clear=is_minor or control != "roundabout",
            visibility=1e4 if has_view else SIGHT,
        )
        connectors.append(connector)
    junction = msgspec.structs.replace(junction, connectors=tuple(connectors), yields=yields)
    if control != "signal":
        return junction, None
    return junction, programme(junction.id, list(_phases(moves, side, green, turns_across)), offset)


def _movements(
    incoming: list[Arm], outgoing: list[Arm], side: int, control: Control
) -> Iterator[_Movement]:
    def angle(arm: Arm, exit: Arm) -> float:
        return side * geometry.turn_angle(arm.heading + math.pi, exit.heading)

    lanes_in = sum(len(arm.road.lanes) for arm in incoming)
    if len(outgoing) == 1 and len(incoming) > 1 and lanes_in <= len(outgoing[0].road.lanes):
        exit = outgoing[0]  # the roads join side by side, as at an on-ramp
        targets = iter(exit.road.lanes[-lanes_in:])
        for arm in sorted(incoming, key=lambda arm: angle(arm, exit)):
            if abs(angle(arm, exit)) < math.pi - 0.01:
                for lane in arm.road.lanes:
                    yield _Movement(arm, lane, next(targets), angle(arm, exit), STRAIGHT)
        return
    for arm in incoming:
        exits = [exit for exit in outgoing if abs(angle(arm, exit)) < math.pi - 0.01]
        straightest = min((abs(angle(arm, exit)) for exit in exits), default=0.0)
        turns = [
            STRAIGHT
            if abs(angle(arm, exit)) == straightest < STRAIGHT_WITHIN
            else (ACROSS if angle(arm, exit) > 0 else KERB)
            for exit in exits
        ]
        for turn, lanes in zip((KERB, ACROSS), arm.pockets, strict=True):
            if lanes and turn not in turns:
                hand = "right" if (turn == KERB) == (side > 0) else "left"
                raise ScenarioError(f"road {arm.road.id!r}: a {hand} pocket, but no {hand} turn")
        for exit, turn in zip(exits, turns, strict=True):
            sources = _lanes_for(arm, turn, set(turns), side, control)
            from_kerb = turn == KERB or (turn == STRAIGHT and len(exits) > 1)
            merges = control == "zipper" or len(exits) > 1
            for source, target in _pair_lanes(sources, exit.road.lanes, from_kerb, merges):
                yield _Movement(arm, source, target, angle(arm, exit), turn)


def _lanes_for(arm: Arm, turn: str, turns: set[str], side: int, control: Control) -> list[Lane]:
    first, last = arm.pockets[0], len(arm.road.lanes) - arm.pockets[1]
    lanes = list(arm.road.lanes[first:last])
    pockets = {KERB: arm.road.lanes[:first], ACROSS: arm.road.lanes[last:]}
    if arm.turns is not None:
        letter = "s" if turn == STRAIGHT else "lr"[(turn == KERB) == (side > 0)]
        shared = [lane for lane, letters in zip(lanes, arm.turns, strict=True) if letter in letters]
        return sorted([*shared, *pockets.get(turn, ())], key=arm.road.lanes.index)
    others = {each for each in turns if not pockets.get(each)}
    if turn not in others:  # with nowhere else to go, the other lanes turn too
        is_shared = not others and turn == max(turns)
        return sorted([*pockets[turn], *lanes * is_shared], key=arm.road.lanes.index)
    turns = others
    if len(lanes) == 1 or len(turns) == 1:
        return lanes
    if STRAIGHT not in turns:
        return lanes[: len(lanes) // 2] if turn == KERB else lanes[len(lanes) // 2 :]
    if turn == STRAIGHT:
        has_turn_lane = ACROSS in turns and (control == "signal" or len(lanes) > 2)
        return lanes[:-1] if has_turn_lane else lanes
    if turn == KERB:  # a reserved kerb lane must not cut other traffic off from the turn
        return lanes[: 1 if lanes[0].allow is None else 2]
    return lanes[-1:]


def _pair_lanes(
    sources: list[Lane], targets: tuple[Lane, ...], from_kerb: bool, merges: bool
) -> list[tuple[Lane, Lane]]:
    """Lanes line up from the kerb or from the centre. Spare exit lanes are fed by the
    last source; spare sources merge into the last exit lane, or else end."""
    if not sources:
        return []
    order = 1 if from_kerb else -1
    sources, targets = sources[::order], targets[::order]
    count = max(len(sources), len(targets)) if merges else len(targets)
    return [
        (sources[min(i, len(sources) - 1)], targets[min(i, len(targets) - 1)]) for i in range(count)
    ]


def _is_opposite(a: Arm, b: Arm) -> bool:
    return abs(geometry.turn_angle(a.heading, b.heading)) > math.pi - STRAIGHT_WITHIN


def _crosses(move: _Movement, opposite: Arm, side: int) -> bool:
    """Whether it leaves beyond the opposite arm, and so across the traffic from there."""
    return (
        move.angle > side * geometry.turn_angle(move.arm.heading + math.pi, opposite.heading) + 0.01
    )


def _gives_way(a: _Movement, b: _Movement, side: int, control: Control) -> bool:
    if a.arm is b.arm or control in ("all-way-stop", "zipper"):
        return False
    if control in ("priority", "stop", "roundabout") and a.arm.priority != b.arm.priority:
        return a.arm.priority < b.arm.priority
    if _is_opposite(a.arm, b.arm):
        return _crosses(a, b.arm, side) and not _crosses(b, a.arm, side)
    return side * geometry.turn_angle(a.arm.heading, b.arm.heading) > 0  # b is on the kerb side


def _phases(moves: list[_Movement], side: int, green: float, turns: TurnsAcross) -> Iterator[Phase]:
    """Opposite arms share a phase. Turns across them yield, or get a phase of their own; or they
    yield, and each arm that has any also gets a phase alone."""
    arms = list({move.arm.road.id: move.arm for move in moves}.values())
    while arms:
        first = arms.pop(0)
        group = [first, *[arm for arm in arms if _is_opposite(first, arm)][:1]]
        arms = [arm for arm in arms if arm is not group[-1]]
        opposed = [
            any(
                move.arm is arm and _crosses(move, other, side)
                for arm, other in permutations(group, 2)
            )
            for move in moves
        ]
        shared_lanes = {
            move.source.id
            for move, is_opposed in zip(moves, opposed, strict=True)
            if not is_opposed
        }
        main, turning = [], []
        for move, is_opposed in zip(moves, opposed, strict=True):
            is_served = any(move.arm is arm for arm in group)
            is_protected = (
                is_opposed and turns == "protected" and move.source.id not in shared_lanes
            )
            main.append("r" if is_protected or not is_served else "g" if is_opposed else "G")
            turning.append("G" if is_protected else "r")
        alone = [
            ["G" if move.arm is arm else "r" for move in moves]
            for arm in group
            if turns == "split" and any(move.arm is arm for move in compress(moves, opposed))
        ]
        for letters, duration in (
            (main, green),
            *((each, green / 2) for each in (turning, *alone)),
        ):
            state = "".join(letters)
            if state.strip("r"):
                yield Phase(duration, state)
                yield Phase(DEFAULT_YELLOW, state.lower().replace("g", "y"))
                yield Phase(DEFAULT_ALL_RED, "r" * len(state))
