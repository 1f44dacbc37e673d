"""What SUMO's configs and route files may say, and what traffic then does."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.formats.test_sumo_files import ACROSS, NET, config, trips, with_routes
from trafficgym import ScenarioError, ScenarioWarning, Simulation, load
from trafficgym.scenario import Flow
from trafficgym.scenario.departures import Timetable

FLOW = f'<flow id="f" end="600" period="10" {ACROSS}/>'


def departures(scenario):
    return Simulation(scenario).episode.schedule.departures.time


def speed_factors(scenario, seconds=600):
    sim, found = Simulation(scenario), {}
    while sim.time < seconds:
        sim.run(5)
        cars = sim.episode.state.vehicles[1 : sim.episode.state.count + 1]
        found |= dict(zip(cars["trip"], cars["preference"]["speed_factor"], strict=True))
    return np.array(list(found.values()))


@pytest.mark.parametrize("name", ["run.sumo.cfg", "RUN.SUMOCFG"])
def test_a_config_in_each_of_its_spellings(tmp_path, name):
    (tmp_path / "my demand.xml").write_text(FLOW)
    (tmp_path / "shapes.xml").write_text('<shapes><poly id="p" shape="0,0 1,1"/></shapes>')
    (tmp_path / name).write_text(
        f'<configuration><n v="{NET}"/><routes>my%20demand.xml</routes>'
        '<a value="shapes.xml"/><e v="0:05:00"/><scale v="2"/></configuration>'
    )
    scenario = load(tmp_path)
    assert (scenario.duration, scenario.expected_vehicles, scenario.notes) == (300, 60, ())


def test_lanes_count_by_their_order(tmp_path):
    (tmp_path / "n.net.xml").write_text(
        NET.read_text().replace(' index="1" speed', ' index="0" speed')
    )
    assert len(trips(with_routes(tmp_path, FLOW, tmp_path / "n.net.xml"))["id"]) == 60


def test_a_flow_and_a_vehicle_may_share_an_id(tmp_path):
    assert len(departures(with_routes(tmp_path, f'{FLOW}<trip id="f" depart="0" {ACROSS}/>'))) == 61


def test_ignore_route_errors_skips_bad_trips(tmp_path):
    body = FLOW + '<vehicle id="v" depart="0"><route edges="WA BE"/></vehicle>'
    with pytest.warns(ScenarioWarning, match="1 trips or flows were skipped"):
        scenario = load(config(tmp_path, body, '<ignore-route-errors value="true"/>'))
    assert scenario.skipped_trips == ("v",)


def test_trips_between_junctions_and_districts_take_the_fastest_ends(tmp_path):
    districts = '<taz id="west" edges="WA AB"/><taz id="east"><tazSink id="BE" weight="1"/></taz>'
    body = '<trip id="a" depart="0" fromTaz="west" toTaz="east"/>'
    body += '<trip id="b" depart="0" from="WA" toJunction="B"/>'
    body += '<trip id="c" depart="0" fromJunction="A" to="BS"/>'
    routes = load(config(tmp_path, body, additional=districts)).demand.routes
    assert [route.roads for route in routes] == [("AB", "BE"), ("WA", "AB"), ("AB", "BS")]


def test_includes_are_read_from_beside_the_file_that_names_them(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "a.xml").write_text('<routes><include href="b.xml"/></routes>')
    (tmp_path / "sub" / "b.xml").write_text(FLOW)
    assert len(departures(with_routes(tmp_path, '<include href="sub/a.xml"/>'))) == 60


def test_includes_that_multiply_are_refused(tmp_path):
    (tmp_path / "12.xml").write_text("<routes/>")
    for level in range(12):
        include = f'<include href="{level + 1}.xml"/>'
        (tmp_path / f"{level}.xml").write_text(f"<routes>{include * 10}</routes>")
    with pytest.raises(ScenarioError, match="included too often"):
        load(NET, demand=tmp_path / "0.xml")


def test_a_config_without_an_end_lasts_as_long_as_its_demand(tmp_path):
    found = trips(load(config(tmp_path, f'<flow id="f" end="7200" period="80" {ACROSS}/>')))
    assert np.count_nonzero(found["arrived"] > 0) == 90
    with pytest.warns(ScenarioWarning, match="first day"):
        endless = load(config(tmp_path, f'<flow id="f" end="1e9" period="80" {ACROSS}/>'))
    assert endless.duration == 86_400


def test_a_number_without_an_end_is_spread_to_the_end_of_the_config(tmp_path):
    path = config(tmp_path, f'<flow id="f" number="30" {ACROSS}/>', '<end value="900"/>')
    assert departures(load(path)) == pytest.approx(np.arange(0, 900, 30))


def test_a_type_scales_its_flows_and_its_vehicles(tmp_path):
    flow = f'<vType id="t" scale="2.5"/><flow id="f" type="t" end="600" period="10" {ACROSS}/>'
    assert departures(with_routes(tmp_path, flow)) == pytest.approx(np.arange(0, 600, 4))
    singles = "".join(f'<trip id="{i}" type="t" depart="{i}" {ACROSS}/>' for i in range(40))
    for scale, count in ((0.25, 10), (1.5, 60)):
        found = trips(with_routes(tmp_path, f'<vType id="t" scale="{scale}"/>{singles}'))
        assert len(set(found["id"])) == count


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.floats(1, 200), st.floats(201, 3000)), min_size=1, max_size=8),
    st.floats(0, 6),
)
def test_scaled_flows_keep_their_share_and_their_span_and_send_no_clones(spans, scale):
    flows = [Flow("f", (0,), (0,), 0.0, end, period) for period, end in spans]
    plain, scaled = (
        Timetable(flows, 0.0).block(0, 0, factor, np.zeros(len(flows), int))
        for factor in (1, scale)
    )
    assert len(scaled.time) == pytest.approx(scale * len(plain.time), abs=0.51)
    for index, flow in enumerate(flows):
        times = scaled.time[scaled.flow == index]
        assert (np.diff(times) > 0).all()
        assert (times < flow.end).all()


def test_speed_factors_keep_to_their_bounds_or_are_the_vehicles_own(tmp_path):
    kind = '<vType id="DEFAULT_VEHTYPE" speedFactor="normc(1,0.5,0.9,1.2)"/>'
    drawn = speed_factors(with_routes(tmp_path, kind + FLOW))
    assert 0.9 <= drawn.min() < 0.95 < 1.15 < drawn.max() <= 1.2001
    assert len(set(drawn)) > 50
    own = speed_factors(with_routes(tmp_path, FLOW.replace("<flow", '<flow speedFactor="0.7"')))
    assert own == pytest.approx(0.7)


@pytest.mark.parametrize(
    ("attributes", "speed"),
    [
        ('desiredMaxSpeed="5" speedFactor="1.2"', 6.0),
        ('vClass="bicycle" speedFactor="1.5"', 8.34),
        ('vClass="bicycle" maxSpeed="7"', 7.0),
        ('maxSpeed="5" speedFactor="1.2"', 5.0),
    ],
)
def test_the_speed_factor_applies_to_the_desired_speed_only(tmp_path, attributes, speed):
    kind = f'<vType id="DEFAULT_VEHTYPE" speedDev="0" sigma="0" {attributes}/>'
    sim = Simulation(with_routes(tmp_path, kind + FLOW))
    sim.run(3)
    assert sim.vehicles().speed[0] == pytest.approx(speed, abs=0.01)


def test_the_class_ignoring_may_go_anywhere(tmp_path):
    kind = '<vType id="DEFAULT_VEHTYPE" vClass="ignoring"/>'
    assert "WA_0" in with_routes(tmp_path, kind + FLOW).network.lanes


@pytest.mark.parametrize(
    ("options", "additional"),
    [('<tls.all-off value="true"/>', ""), ("", '<tlLogic id="both" programID="off"/>')],
)
def test_where_a_light_is_off_the_right_of_way_rules(tmp_path, options, additional):
    scenario = load(config(tmp_path, FLOW, options, additional))
    assert scenario.network.signals == ()
    assert {c.rule for c in scenario.network.connectors} == {"G", "g"}
    assert trips(scenario)["waiting_time"].max() == 0


def test_until_counts_from_each_departure_of_a_flow_or_on_a_named_route(tmp_path):
    stop = '<stop edge="BE" endPos="-30" until="{}"/>'
    body = f'<route id="r" edges="WA AB BE">{stop.format(150)}</route>'
    body += f'<trip id="t" depart="50" {ACROSS}>{stop.format(200)}</trip>'
    body += '<vehicle id="v" depart="300" route="r"/>'
    body += f'<flow id="f" begin="600" number="2" period="300" {ACROSS}>{stop.format(750)}</flow>'
    found = trips(with_routes(tmp_path, body))
    assert found["arrived"] - found["depart"] == pytest.approx(155, abs=2)


def test_a_trip_is_routed_by_way_of_its_stops(tmp_path):
    place = '<busStop id="s" lane="AB_0" startPos="5" endPos="25"/>'
    body = '<trip id="t" depart="0" from="WA"><stop busStop="s" duration="9"/></trip>'
    scenario = load(config(tmp_path, body, additional=place))
    (route,), (path,) = scenario.demand.routes, scenario.paths.values()
    assert [scenario.network.roads[road].id for road in path] == ["WA", "AB"]
    assert [(s.lane, s.position, s.duration) for s in route.stops] == [("AB_0", 25, 9)]


def test_a_trip_goes_by_way_of_junctions_and_round_to_a_point_behind_it(tmp_path):
    turn = '<connection from="{}" to="{}" fromLane="0" toLane="0" state="M"/>'
    edge = '<edge id="{0}{1}" from="{0}" to="{1}">'
    edge += '<lane id="{0}{1}_0" speed="9" length="100" shape="{2}"/></edge>'
    ring = edge.format("A", "B", "0,0 100,0") + edge.format("B", "A", "100,5 0,5")
    ring += '<junction id="A" x="0" y="0" incLanes="BA_0"/>' + turn.format("AB", "BA")
    ring += '<junction id="B" x="100" y="0" incLanes="AB_0"/>' + turn.format("BA", "AB")
    (tmp_path / "n.net.xml").write_text(f"<net>{ring}</net>")
    for way, roads in (
        ('departPos="30" arrivalPos="60"', 1),
        ('departPos="60" arrivalPos="30"', 3),
        ('viaJunctions="A"', 3),
    ):
        trip = f'<trip id="t" depart="0" from="AB" to="AB" {way}/>'
        (path,) = with_routes(tmp_path, trip, tmp_path / "n.net.xml").paths.values()
        assert len(path) == roads


def test_signs_and_closures_become_incidents_in_the_window(tmp_path):
    more = """<variableSpeedSign id="v" lanes="WA_0 WA_1"><step time="0" speed="5"/>
        <step time="200"/><step time="300" speed="7"/></variableSpeedSign>
        <rerouter id="r" edges="WA" probability="0.5"><interval begin="150" end="250">
        <closingReroute id="AB"/><closingReroute id="AN" disallow="all"/></interval></rerouter>"""
    flow = f'<flow id="f" period="10" {ACROSS}/>'
    scenario = load(config(tmp_path, flow, '<begin value="100"/><end value="500"/>', more))
    assert [(i.kind, i.target, i.begin, min(i.end, 400), i.speed) for i in scenario.incidents] == [
        ("limit", "WA_1", 0, 100, 5),
        ("limit", "WA_1", 200, 400, 7),
        ("divert", "AB", 50, 150, None),
        ("close", "AN", 50, 150, None),
    ]
    assert (scenario.incidents[2].signs, scenario.incidents[2].share) == (("WA",), 0.5)


def test_another_demand_and_window_keep_the_rest_of_a_config(tmp_path):
    path = config(tmp_path, FLOW, '<end value="900"/>', '<vType id="bus" vClass="bus"/>')
    (tmp_path / "b.xml").write_text(f'<flow id="b" type="bus" period="20" {ACROSS}/>')
    with pytest.warns(ScenarioWarning, match="5 vehicles depart before"):
        scenario = load(path, tmp_path / "b.xml", begin=100, end=300)
    assert (scenario.begin, scenario.duration, scenario.expected_vehicles) == (100, 200, 10)
    assert scenario.demand.vehicle_classes == ["bus"]
    assert load("intersection", begin=600, end=900).duration == 300
    for window, cause in (({"begin": 900}, "expected a time after"), ({"end": np.nan}, "nan")):
        with pytest.raises(ScenarioError, match=cause):
            load(path, **window)


def test_routing_charges_for_giving_way_and_goes_by_speeds(tmp_path):
    scenario = with_routes(tmp_path, FLOW)
    connectors = scenario.network.connectors
    assert {c.penalty for c in connectors if not c.wait_inside} == {0}
    assert min(c.penalty for c in connectors if c.wait_inside) == 1.5
    assert scenario.routes_by_speeds
