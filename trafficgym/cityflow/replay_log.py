"""Writes the two files that CityFlow's viewer reads."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import ConvexHull

from trafficgym.core.episode import Episode
from trafficgym.core.signals.colours import must_stop
from trafficgym.formats.cityflow.roadnet import Roadnet
from trafficgym.formats.files import write_whole
from trafficgym.recording import in_order, samples_now
from trafficgym.scenario import Network, geometry


def write_roadnet_log(path: Path, roadnet: Roadnet, network: Network) -> None:
    corners = {
        j.id: [np.add((j.x, j.y), nudge) for nudge in 0.1 * np.array([(1, 0), (0, 1), (-1, -1)])]
        for j in network.junctions
    }
    for road in network.roads:
        for lane in road.lanes:
            sides = geometry.right_normals(lane.shape) * lane.width / 2
            for junction, end in ((road.start, 0), (road.end, -1)):
                corners[junction] += [lane.shape[end] + sides[end], lane.shape[end] - sides[end]]
    nodes = []
    for j in roadnet.intersections:
        points = np.array(corners[j.id])
        node = {"id": j.id, "point": [j.point.x, j.point.y], "virtual": j.virtual}
        outline = points[ConvexHull(points).vertices].ravel().tolist()
        nodes.append(node | ({} if j.virtual else {"width": j.width}) | {"outline": outline})
    edges = [
        {
            "id": road.id,
            "from": road.start_intersection,
            "to": road.end_intersection,
            "points": [[point.x, point.y] for point in road.points],
            "nLane": len(road.lanes),
            "laneWidths": [lane.width for lane in road.lanes],
        }
        for road in roadnet.roads
    ]
    write_whole(path, json.dumps({"static": {"nodes": nodes, "edges": edges}}).encode())


class ReplayLog:
    def __init__(self, path: Path, roadnet: Roadnet, episode: Episode) -> None:
        self.path, self._episode = path, episode
        write_whole(path, b"")
        map, real = episode.compiled.map, {j.id for j in roadnet.intersections if not j.virtual}
        segments = map.model.segments
        self._roads = []
        for road in (road for road in map.network.roads if road.end in real):
            rows = [segments[:][map.lane_index[lane.id]] for lane in road.lanes[::-1]]
            links = [
                segments["link"][row["first_connector"] :][: row["connectors"]].tolist()
                for row in rows
            ]
            self._roads.append((road.id, links))

    def append(self) -> None:
        cars = in_order(self._episode, samples_now(self._episode))
        columns = (
            cars.x,
            cars.y,
            cars.heading,
            cars.id,
            np.sign(cars.d).astype(int),
            cars.length,
            cars.width,
        )
        rows = zip(*(column.tolist() for column in columns), strict=True)
        line = "".join(
            f"{x:.3f} {y:.3f} {heading:.4f} {id} {side} {length:g} {width:g},"
            for x, y, heading, id, side, length, width in rows
        )
        colours: Any = self._episode.state.signals.colours
        is_open = np.logical_not(must_stop(colours)).tolist()
        line += ";"
        for id, lanes in self._roads:
            letters = (
                "i" if -1 in links else "g" if all(is_open[link] for link in links) else "r"
                for links in lanes
            )
            line += f"{id} {' '.join(letters)},"
        with self.path.open("a", encoding="utf-8") as file:
            file.write(line + "\n")
