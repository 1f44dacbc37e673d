"""Finds the barriers of each level crossing, and the track that is watched for trains."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.model import Barrier, Track

WATCHED = 2_000.0  # m of track before a crossing: more than any train covers in its warning time


def level_crossings(segments: NDArray[Any], barred: list[int]) -> dict[str, NDArray[Any]]:
    """`barred` are the connectors with a barrier; the others of their junctions carry trains."""
    junctions, crossing_of = np.unique(segments["junction"][barred], return_inverse=True)
    tracks: list[tuple[int, int, float, int]] = []
    for crossing, junction in enumerate(junctions):
        across = np.flatnonzero(segments["is_connector"] & (segments["junction"] == junction))
        for rail in np.setdiff1d(across, barred):
            classes = segments["allowed"][rail]
            found = _leading_to(segments, rail, classes) if classes else {}
            tracks += [(crossing, segment, found[segment], classes) for segment in found]
    return {
        "barriers": Barrier.table(connector=barred, crossing=crossing_of),
        "tracks": np.array(tracks, Track.dtype),
    }


def _leading_to(segments: NDArray[Any], rail: int, classes: int) -> dict[int, float]:
    """By segment, the distance from its start to the crossing."""
    distances, connectors = {rail: 0.0}, [rail]
    usable = np.flatnonzero(segments["is_connector"] & (segments["allowed"] & classes != 0))
    for c in connectors:
        lane = segments["source"][c]
        if lane not in distances and distances[c] < WATCHED:
            distances[lane] = distances[c] + segments["length"][lane]
            for before in usable[segments["target"][usable] == lane]:
                distances.setdefault(before, distances[lane] + segments["length"][before])
                connectors.append(before)
    return distances
