"""Turns swept conflicts into stop lines, waiting points and who watches whom."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.model import FAR, SWING, Conflict, ConflictKind, Model, cuts_across
from trafficgym.core.setup.swept_paths import STRIDE, Body, SweptPaths, compare_paths, place_bodies
from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.network import Junction
from trafficgym.scenario.signals import Signal

Array = NDArray[Any]
APPROACH, LONG_APPROACH = 6.0, 24.0  # m of the lanes that are swept with their connectors
LONGEST_SWING = 3.0  # m
SHORT_LANE = 45.0  # m: the junctions at the ends of a shorter lane are one cluster
SHORTEST_WAIT = 2.0  # m: a waiting point nearer to the line than this is of no use
MOST_CONNECTORS = 4096  # of one junction, whose table of conflicts grows as the square


class _Layout(NamedTuple):
    """What is the same for all junctions of one shape. Arrays are by connector."""

    first_row: int
    setback: Array  # and by size
    swing: Array
    clear: Array
    box_end: Array
    wait: Array
    is_box: Array
    foes: Array  # the first connector of each lane watched, for one connector after another
    foe_counts: Array


class ConflictBuilder:
    """Fills in a model's conflicts, one junction at a time."""

    def __init__(
        self, model: Model, sizes: Array, long_bits: int, signals: Sequence[Signal]
    ) -> None:
        self.model, self.sizes = model, sizes  # sizes: rows of length and width
        self._long_bits = long_bits  # the classes with vehicles of the second size
        self._signals = {signal.id: signal for signal in signals}
        self._together: dict[object, Array] = {}
        self._layouts: dict[bytes, _Layout] = {}
        self._tables: list[Array] = [Conflict.zeros(0)]
        self._rows = 0
        self._foe_lanes: list[Array] = [np.zeros(0, int)]
        self._foes = 0
        self._is_through = np.zeros(len(model.segments), bool)  # nobody stops before these

    def add(self, junction: Junction, segments: Array) -> None:
        """`segments` are the model's rows for the junction's connectors."""
        table, count, sizes = self.model.segments, len(segments), len(self.sizes)
        if count > MOST_CONNECTORS:
            raise ScenarioError(
                f"junction {junction.id!r} joins {count:,} pairs of lanes, "
                f"expected at most {MOST_CONNECTORS:,}"
            )
        rows = table[segments]
        layout = self._layout(junction, segments, rows)
        rows["yields_on_green"] = (layout.wait > 0) & self._yields_on_green(junction)
        rows["row_step"] = count * sizes
        rows["column"] = np.arange(count) * sizes
        rows["row"] = layout.first_row + rows["column"] * count * sizes
        rows["clear"], rows["box_end"] = layout.clear, layout.box_end
        rows["stop_line"] = rows["long_stop_line"] = layout.wait
        rows["is_box"] = layout.is_box & [c.keep_clear for c in junction.connectors]
        rows["foes"] = layout.foe_counts
        rows["first_foe"] = self._foes + layout.foe_counts.cumsum() - layout.foe_counts
        rows["is_tight"] = layout.swing > SWING
        table[segments] = rows
        self._is_through[segments] = [
            c.rule == "G" and c.signal is None and not c.keep_clear for c in junction.connectors
        ]
        table["is_tight"][rows["source"][rows["is_tight"]]] = True
        self._foe_lanes.append(rows["source"][layout.foes])
        self._foes += len(layout.foes)
        # In a curve a body reaches back beyond the point under its rear, so it keeps its lane
        # longer.
        np.maximum.at(
            table["clear"], rows["source"], table["length"][rows["source"]] + layout.swing
        )
        for name, setback in (
            ("stop_line", layout.setback[:, 0]),
            ("long_stop_line", layout.setback[:, -1]),
        ):
            np.minimum.at(table[name], rows["source"], table["length"][rows["source"]] + setback)

    def finish(self) -> None:
        self.model.conflicts = np.concatenate(self._tables)  # type: ignore[assignment]
        self.model.foe_lanes = np.concatenate(self._foe_lanes)
        table = self.model.segments
        is_short = table["length"] < SHORT_LANE
        is_short[_roundabout_lanes(table[self._is_through])] = False
        table["is_in_cluster"] = np.where(
            table["is_connector"], is_short[table["target"]], is_short
        )

    def sweep(self, segments: Array, approach: float) -> SweptPaths:
        rows = self.model.segments[segments]
        takes_long = (rows["allowed"] & self._long_bits != 0)[:, None, None]
        lengths, widths = np.where(takes_long, self.sizes, self.sizes[:1]).reshape(-1, 2).T
        reach = np.repeat(rows["length"], len(self.sizes)).round(2) + lengths + 2 * approach
        first_body = np.concatenate([[0], (reach / STRIDE + 1.001).astype(int).cumsum()])
        swept = SweptPaths(
            model=self.model,
            approach=approach,
            connectors=np.repeat(segments, len(self.sizes)),
            lengths=lengths,
            widths=widths,
            first_body=first_body,
            bodies=Body.zeros(first_body[-1]),
        )
        place_bodies(swept)
        return swept

    def _compare(self, swept: SweptPaths) -> tuple[Array, bool]:
        """The conflicts, and whether one between two cars runs off the start of the sweep."""
        swept.conflicts = Conflict.zeros(len(swept.connectors) ** 2)
        compare_paths(swept)
        table = swept.conflicts[:].reshape(
            2 * (len(swept.connectors) // len(self.sizes), len(self.sizes))
        )
        cars = table[:, 0, :, 0]
        return table, bool((cuts_across(cars["kind"]) & (cars["enter"] <= -swept.approach)).any())

    def _layout(self, junction: Junction, segments: Array, rows: Array) -> _Layout:
        swept = self.sweep(segments, APPROACH)
        lane_of, exit_of = (
            (rows[end] == rows[end][:, None]).argmax(1) for end in ("source", "target")
        )
        yields = self._yields(junction, "Ggs")
        wait = np.array([c.wait_inside for c in junction.connectors])
        shape = (swept.bodies[:].view(np.float32) * 100 + 0.123).astype(np.int32)  # to 1 cm
        approach = self.model.segments["length"][rows["source"]].clip(max=30).round(2)
        parts = (
            shape,
            approach,
            swept.lengths,
            swept.first_body,
            lane_of,
            exit_of,
            yields,
            wait.round(2),
            rows["is_detour"],
        )
        key = hashlib.sha1(
            b"".join(part.tobytes() for part in parts), usedforsecurity=False
        ).digest()
        if key not in self._layouts:
            table, runs_off = self._compare(swept)
            if runs_off:  # if it runs off a long sweep too, the roads themselves overlap
                longer, runs_off = self._compare(self.sweep(segments, LONG_APPROACH))
                table = table if runs_off else longer
            self._layouts[key] = _derive(table, rows, lane_of, yields, wait, self._rows)
            self._tables.append(table.ravel())
            self._rows += table.size
        return self._layouts[key]

    def _yields(self, junction: Junction, letters: str) -> Array:
        """Who gives way to whom, among connectors that can show these letters at the same time."""
        connectors = junction.connectors
        yields = (
            np.zeros((len(connectors),) * 2, bool)
            if junction.yields is None
            else junction.yields.copy()
        )
        for id in {c.signal for c in connectors if c.signal is not None}:
            key = self._signals[id].states, letters
            if key not in self._together:
                is_open = np.array([[letter in letters for letter in state] for state in key[0]])
                self._together[key] = is_open.T @ is_open
            own = [index for index, c in enumerate(connectors) if c.signal == id]
            links = [connectors[index].link for index in own]
            yields[np.ix_(own, own)] &= self._together[key][np.ix_(links, links)]
        return yields

    def _yields_on_green(self, junction: Junction) -> Array:
        yields = self._yields(junction, "G")
        is_lit = np.array([c.signal is not None for c in junction.connectors])
        return is_lit & (yields & ~yields.T & is_lit).any(axis=1)


def _derive(
    table: Array, rows: Array, lane_of: Array, yields: Array, wait: Array, first_row: int
) -> _Layout:
    """`table` is indexed by my connector, my size, their connector and their size."""
    kind, enter, leave = table["kind"], table["enter"], table["leave"]
    crosses: Any = cuts_across(kind)  # type: ignore[arg-type]
    table["yields"] = crosses & yields[:, None, :, None]
    setback = np.where(crosses, enter, 0).min(axis=(2, 3)).clip(max=0)
    leaves = np.where((kind != ConflictKind.APART) & (leave < FAR), leave, 0)
    watched: Any = table["yields"].any(axis=(1, 3))
    wait = np.minimum(wait, np.where(table["yields"], enter, FAR).min(axis=(1, 2, 3)))
    wait = np.where(
        (wait >= SHORTEST_WAIT) & watched.any(axis=1), np.minimum(wait, rows["length"]), 0
    )
    beyond = np.where(wait > 0, wait, FAR).astype(np.float32)[:, None, None, None]
    table["is_late"] = crosses & (enter >= beyond)
    table["their_late"] = table["is_late"].transpose(2, 3, 0, 1)
    foes = [np.unique(lane_of[row]) for row in watched]
    return _Layout(
        first_row,
        setback,
        swing=np.where(kind == ConflictKind.DIVERGE, table["lag"], 0)
        .max(axis=(0, 1, 3))
        .clip(max=LONGEST_SWING),
        clear=np.maximum(rows["length"], leaves.max(axis=(0, 1, 3))),
        box_end=np.maximum(rows["length"], leaves[:, 0, :, 0].max(axis=0)),
        wait=wait,
        is_box=(crosses[:, 0, :, 0] & ~rows["is_detour"]).any(axis=1),
        foes=np.concatenate(foes),
        foe_counts=np.array([len(lanes) for lanes in foes]),
    )


def _roundabout_lanes(connectors: Array) -> Array:
    """The lanes that these connectors join into rings. Traffic there only follows, so it flows."""
    source, target = connectors["source"], connectors["target"]
    while not (is_kept := np.isin(source, target) & np.isin(target, source)).all():
        source, target = source[is_kept], target[is_kept]
    return source
