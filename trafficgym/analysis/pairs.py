"""Reads leader-follower trajectories from a CSV file."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trafficgym.formats.sheets import METRES, SECONDS, SPEEDS, Column, read_sheet
from trafficgym.scenario.errors import ScenarioError, located

Floats = NDArray[np.float64]
COLUMNS = {
    "time": Column(("t", "timestamp"), SECONDS),
    "leader_position": Column(("leader_x", "lead_position", "x_leader"), METRES),
    "follower_position": Column(("follower_x", "x_follower"), METRES),
    "leader_speed": Column(("leader_v", "lead_speed", "v_leader"), SPEEDS, is_required=False),
    "follower_speed": Column(("follower_v", "v_follower"), SPEEDS, is_required=False),
    "leader_length": Column(("length",), METRES, is_required=False),
    "pair": Column(("trajectory_number", "trajectory", "pair_id", "id"), is_required=False),
}
USUAL_LENGTH = 5.0  # m, of a leader whose length is not given
SHORTEST = 10  # rows in a pair


class Pair(NamedTuple):
    time: Floats
    leader_rear: Floats
    leader_speed: Floats
    position: Floats  # the follower's front
    speed: Floats


def read_pairs(path: Path, mapping: Mapping[str, str] | None = None) -> list[Pair]:
    """Positions are of front bumpers. Without a `pair` column, a pair ends where time goes back."""
    sheet = read_sheet(path, COLUMNS, mapping)
    names = (
        sheet["pair"] if "pair" in sheet else np.cumsum(np.diff(sheet["time"], prepend=-np.inf) < 0)
    )
    _, first, group = np.unique(names, return_index=True, return_inverse=True)
    order = np.lexsort((sheet["time"], first[group]))
    pairs = []
    for rows in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
        own = {name: column[rows] for name, column in sheet.items()}
        with located(f"{path}: pair {names[rows[0]]}"):
            time, leader, follower = own["time"], own["leader_position"], own["follower_position"]
            if len(rows) < SHORTEST or not (0 < np.diff(time).min() <= np.diff(time).max() <= 2):
                raise ScenarioError(
                    f"expected {SHORTEST} or more rows, at distinct times at most 2 s apart"
                )
            if np.median(leader - follower) <= 0:
                raise ScenarioError("the leader is behind the follower; are their columns swapped?")
        speeds = [
            own.get(f"{who}_speed", np.gradient(x, time)).clip(min=0)
            for who, x in (("leader", leader), ("follower", follower))
        ]
        rear = leader - own.get("leader_length", USUAL_LENGTH)
        pairs.append(Pair(time, rear - follower[0], speeds[0], follower - follower[0], speeds[1]))
    return pairs
