"""Free-flow times from and to a few far-flung roads, which bound the time of any route."""

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.demand.state import LANDMARKS
from trafficgym.core.model import Model

UNREACHED = 1e5  # s


def landmark_times(model: Model, free_times: NDArray[np.float32]) -> NDArray[np.float32]:
    """The landmarks are the outermost roads in so many directions."""
    from scipy.sparse import csr_array  # slow to import, and often not needed
    from scipy.sparse.csgraph import dijkstra

    roads, turns = model.roads, model.turns
    starts = np.repeat(np.arange(len(roads)), roads["turns"])
    costs = turns["time"] + free_times[turns["road"]]
    graph = csr_array((costs.astype(float), (starts, turns["road"])), (len(roads),) * 2)
    directions = np.exp(2j * np.pi * np.arange(LANDMARKS) / LANDMARKS)
    outward = np.outer(directions, roads["x"] + 1j * roads["y"]).real
    has_way_in = np.isin(np.arange(len(roads)), turns["road"])
    sources = np.where(roads["turns"] > 0, outward, -np.inf).argmax(axis=1)
    sinks = np.where(has_way_in, outward, -np.inf).argmax(axis=1)
    away = np.minimum(dijkstra(graph, indices=sources), UNREACHED)
    back = np.minimum(dijkstra(graph.T, indices=sinks), UNREACHED)
    return np.vstack([away, -back]).T.astype(np.float32).ravel()
