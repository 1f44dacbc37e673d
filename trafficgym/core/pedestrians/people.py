"""Where the people at crosswalks are."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.episode import Episode
from trafficgym.core.pedestrians.state import Activity


class People(NamedTuple):
    """Arrays with an entry for each person who is at a kerb or on a crosswalk."""

    number: NDArray[np.int32]  # in the order of setting out
    crosswalk: NDArray[np.str_]
    x: NDArray[np.float64]
    y: NDArray[np.float64]
    is_waiting: NDArray[np.bool_]  # at the kerb


def people_of(episode: Episode) -> People:
    layer, crosswalks = episode.state.pedestrians, episode.compiled.map.crosswalks
    active = layer.active[: layer.active_count]
    number = active[
        np.isin(layer.people["activity"][active], (Activity.WAITING, Activity.CROSSING))
    ]
    people = layer.people[number]
    legs = episode.state.model.walk_legs[people["leg"]]
    ends = np.array([(complex(*c.start), complex(*c.end)) for c in crosswalks]).reshape(-1, 2)
    start, end = ends[legs["crosswalk"]].T
    share = people["position"] / abs(end - start)
    points = start + np.where(legs["is_reversed"], 1 - share, share) * (end - start)
    ids = np.array([c.id for c in crosswalks], str)[legs["crosswalk"]]
    return People(number, ids, points.real, points.imag, people["activity"] == Activity.WAITING)
