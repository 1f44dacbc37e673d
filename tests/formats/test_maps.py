"""Imported maps mean what their formats say."""

import numpy as np
import pytest

from trafficgym import ScenarioError, ScenarioWarning, Simulation, load
from trafficgym.formats.maps.importer import import_map
from trafficgym.scenario.paths import RoadGraph

pytest.importorskip("sumo")
ALL = {"passenger", "bus", "truck"}
NO_LEFT = {"type": "restriction", "restriction": "no_left_turn"}


def imported(folder, text, **options):
    (folder / "map").write_text(text)
    return load(import_map(folder / "map", folder / "out", **options))


def crossing(relation=None, north=None, longitude=11.0):
    """Ways from the west (11) and south (14), and to the east (12) and north (13)."""

    def tags(listed):
        return "".join(f'<tag k="{key}" v="{value}"/>' for key, value in listed.items())

    places = {1: (0, -3), 2: (0, 0), 3: (0, 3), 4: (2, 0), 5: (-2, 0)}
    text = "".join(
        f'<node id="{id}" lat="{52 + y / 1000}" lon="{longitude + x / 1000}"/>'
        for id, (y, x) in places.items()
    )
    for id, (start, end) in {11: (1, 2), 12: (2, 3), 13: (2, 4), 14: (5, 2)}.items():
        own = {"highway": "secondary"} | (north if north and id == 13 else {})
        text += f'<way id="{id}"><nd ref="{start}"/><nd ref="{end}"/>{tags(own)}</way>'
    members = (
        '<member type="way" ref="11" role="from"/><member type="node" ref="2" role="via"/>'
        '<member type="way" ref="13" role="to"/>'
    )
    return f'<osm>{text}<relation id="21">{members}{tags(relation or {})}</relation></osm>'


def may_turn_left(network):
    turn = network.road_index["11"], network.road_index.get("13")
    return {name for name in ALL if turn in RoadGraph(network, name).turns}


@pytest.mark.parametrize(
    ("tags", "classes"),
    [
        (NO_LEFT | {"except": "bicycle"}, set()),
        (NO_LEFT | {"except": "bicycle; psv"}, {"bus"}),
        (NO_LEFT | {"except": "bus"}, {"bus"}),
        (NO_LEFT | {"type": "restriction:hgv"}, {"passenger", "bus"}),
        (NO_LEFT | {"restriction": "no_left_turn_on_red"}, ALL),
        ({"type": "restriction", "restriction:motorcar": "no_left_turn"}, {"bus", "truck"}),
        ({"type": "restriction", "restriction:motor_vehicle": "no_left_turn"}, set()),
        ({"type": "restriction", "restriction:bicycle": "no_left_turn"}, ALL),
    ],
)
def test_a_turn_restriction_binds_the_vehicles_that_it_names(tmp_path, tags, classes):
    assert may_turn_left(imported(tmp_path, crossing(tags)).network) == classes


@pytest.mark.parametrize(
    "map",
    [
        crossing({"type": "restriction", "restriction:conditional": "no_left_turn @ (7:00-9:00)"}),
        crossing(NO_LEFT).replace('"node" ref="2" role="via"', '"way" ref="12" role="via"'),
    ],
    ids=["conditional", "over a way"],
)
def test_a_restriction_that_is_not_simulated_is_noted(tmp_path, map):
    with pytest.warns(ScenarioWarning, match="not simulated; the first is relation 21"):
        imported(tmp_path, map)


def test_no_car_makes_a_turn_that_is_for_bicycles(tmp_path):
    text = crossing(NO_LEFT | {"except": "bicycle"})
    sim = Simulation(imported(tmp_path, text, signalise=True, rate=1500))
    recording = sim.record(0.5)
    sim.run(300)
    connectors = {c.id: (c.source, c.target) for c in sim.scenario.network.connectors}
    made = {connectors.get(id) for id in recording.trajectories()["lane"]}
    assert ("11_0", "12_0") in made and ("11_0", "13_0") not in made


@pytest.mark.parametrize(
    ("tags", "is_open"),
    [
        ({"motor_vehicle": "no"}, False),
        ({"vehicle": "no", "motorcar": "yes"}, True),
        ({"access": "no", "motor_vehicle": "yes"}, True),
    ],
)
def test_the_most_specific_access_tag_opens_or_closes_a_way(tmp_path, tags, is_open):
    assert ("13" in imported(tmp_path, crossing(north=tags)).network.road_index) == is_open


@pytest.mark.parametrize(
    ("map", "keeps_left"),
    [
        (crossing(north={"driving_side": "left"}), False),
        (crossing(north={"driving_side": "right"}, longitude=-1.0), True),
        (crossing({"type": "boundary", "driving_side": "left"}), True),
    ],
    ids=["one left way", "one right way in England", "a country"],
)
def test_one_way_does_not_set_the_side_for_a_whole_map(tmp_path, map, keeps_left):
    assert imported(tmp_path, map, signalise=True).network.left_hand == keeps_left


def road(id, x, y, heading, links, lanes=(1, -1, -2), junction=-1, length=200):
    def group(ids):
        return "".join(
            f'<lane id="{lane}" type="driving"><link><predecessor id="{lane}"/>'
            f'<successor id="{lane}"/></link><width sOffset="0" a="4" b="0" c="0" d="0"/></lane>'
            for lane in ids
        )

    return (
        f'<road id="{id}" length="{length}" junction="{junction}" rule="LHT"><link>{links}</link>'
        f'<planView><geometry s="0" x="{x}" y="{y}" hdg="{heading}" length="{length}"><line/>'
        '</geometry></planView><lanes><laneSection s="0">'
        f"<left>{group(lane for lane in lanes if lane > 0)}</left>"
        '<center><lane id="0" type="none"/></center>'
        f"<right>{group(lane for lane in lanes if lane < 0)}</right></laneSection></lanes></road>"
    )


def link(side, id, kind="road"):
    contact = "end" if side == "predecessor" else "start"
    return f'<{side} elementType="{kind}" elementId="{id}" contactPoint="{contact}"/>'


# Road 1 runs east into a junction, and road 2 on from it. Only lanes 1 and -2 go through.
LEFT_HAND = (
    '<OpenDRIVE><header revMajor="1" revMinor="6"/>'
    + road(1, 0, 0, 0, link("successor", 9, "junction"))
    + road(2, 220, 0, 0, link("predecessor", 9, "junction"))
    + road(3, 200, 0, 0, link("predecessor", 1) + link("successor", 2), (1,), 9, 20)
    + road(4, 200, 0, 0, link("predecessor", 1) + link("successor", 2), (-1, -2), 9, 20).replace(
        '"-1" type="driving"><link><predecessor id="-1"/><successor id="-1"/></link>',
        '"-1" type="none">',
    )
    + '<junction id="9"><connection id="0" incomingRoad="1" connectingRoad="3" '
    'contactPoint="start"><laneLink from="1" to="1"/></connection>'
    '<connection id="1" incomingRoad="2" connectingRoad="4" contactPoint="end">'
    '<laneLink from="-2" to="-2"/></connection></junction></OpenDRIVE>'
)


@pytest.mark.parametrize(
    ("text", "options"),
    [(LEFT_HAND, {}), (LEFT_HAND.replace(' rule="LHT"', ""), {"left_hand": True})],
    ids=["by its rule", "by the option"],
)
def test_left_hand_lanes_keep_their_place_and_their_links(tmp_path, text, options):
    network = imported(tmp_path, text, **options).network

    def place(id):
        """Metres to the left of the reference line, and whether it runs along it."""
        shape = network.lanes[id].shape
        return round(shape[0, 1]), bool(np.diff(shape[:, 0]).sum() > 0)

    assert network.left_hand
    assert set(map(place, network.lanes)) == {(2, True), (-2, False), (-6, False)}
    (junction,) = (each for each in network.junctions if each.id == "9")
    through = {(place(c.source)[0], place(c.target)[0]) for c in junction.connectors}
    assert through == {(2, 2), (-6, -6)}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('rule="LHT"', 'rule="RHT"', "road '4' has the rule LHT and road '1' has not"),
        ('type="driving"', 'type="driving" direction="reversed"', "road '1' has a reversed lane"),
    ],
)
def test_directions_that_would_be_misread_are_refused(tmp_path, old, new, cause):
    with pytest.raises(ScenarioError, match=cause):
        imported(tmp_path, LEFT_HAND.replace(old, new, 1))
    assert not (tmp_path / "out").exists()
