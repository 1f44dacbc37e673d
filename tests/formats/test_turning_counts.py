"""Turning counts with a column for each movement."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trafficgym import ScenarioError, ScenarioWarning, load
from trafficgym.scenario.clock import time_of_day

MAP = """
duration: 1800
junctions:
  - {id: A, x: 0, y: 0, control: signal}
  - {id: B, x: 400, y: 0, control: signal}
  - {id: W, x: -300, y: 0}
  - {id: E, x: 700, y: 0}
  - {id: N, x: 30, y: 300}
  - {id: S, x: 400, y: -300}
roads:
  - {from: W, to: A, two_way: true, pockets: {left: 50}}
  - {from: A, to: B, two_way: true, pockets: {right: 50}}
  - {from: B, to: E, two_way: true}
  - {from: N, to: A, two_way: true}
  - {from: S, to: B, two_way: true}
"""
CLEAN = "junction,time,EBL,EBT,EBR,SBL\nA,16:00,10,100,0,20\nA,16:15,20,50,0,10\n"
CLEAN += "B,16:00,0,90,30,0\nB,16:15,0,45,15,0\n"


def vehicles(folder, sheet, more="", entry=""):
    """By the start of a period, the first road and the last."""
    (folder / "c.csv").write_text(sheet)
    (folder / "s.yaml").write_text(f"{MAP}{more}\ndemand: [{{turning_counts: c.csv{entry}}}]")
    demand, found = load(folder / "s.yaml").demand, Counter()
    for flow in demand.flows:
        for route, weight in zip(flow.routes, flow.route_weights, strict=True):
            roads, share = demand.routes[route].roads, weight / sum(flow.route_weights)
            found[flow.begin, roads[0], roads[-1]] += share * (flow.end - flow.begin) / flow.period
    return {key: round(count, 3) for key, count in found.items()}


def test_counts_become_trips_along_the_street(tmp_path):
    found = vehicles(tmp_path, CLEAN)
    assert {key[1:]: count for key, count in found.items() if key[0] == 0} == {
        ("W-A", "A-N"): 10,
        ("W-A", "B-E"): 75,
        ("W-A", "B-S"): 25,
        ("N-A", "B-E"): 15,
        ("N-A", "B-S"): 5,
    }
    assert sum(count for key, count in found.items() if key[0] == 900) == 80


@pytest.mark.parametrize(
    "sheet",
    [
        "Turning Movement Count\n15 Minute Counts\nDATE,TIME,INTID,EBL,EBT,EBR,SBL,NBL\n"
        '3/5/24,="1600",A,10,100,*,20,*\n3/5/24,="1600",B,*,90,30,*,0\n'
        '3/5/24,="1615",A,20,50,*,10,*\n3/5/24,="1615",B,*,45,15,*,0\n',
        "Intersection;Interval;EB Left;EB Thru;EB Right;SB Left;Total\n"
        "A;4:00-4:15 PM;10;100;-;20;130\n;4:15-4:30 PM;20;50;-;10;80\n;Total;30;1.150;;30;210\n\n"
        "B;4:00 PM - 4:15 PM;;90;30;;120\n;4:15 PM - 4:30 PM;;45;15;;60\n",
        CLEAN.replace(",16:", ",2024-03-05 16:").replace("EBL", "Eastbound LT").lower(),
        CLEAN.replace("16:00", "23:45").replace("16:15", "0:00"),
    ],
    ids=["UTDF", "totals", "dates", "midnight"],
)
def test_a_sheet_as_it_is_delivered_reads_like_a_clean_one(tmp_path, sheet):
    assert vehicles(tmp_path, sheet) == vehicles(tmp_path, CLEAN)


def test_the_scenarios_start_picks_the_rows(tmp_path):
    with pytest.warns(ScenarioWarning, match="2 of its rows lie wholly or partly outside"):
        assert sum(vehicles(tmp_path, CLEAN, "start: 4:15 PM").values()) == 80


def test_a_period_that_has_to_be_assumed_is_noted(tmp_path):
    with pytest.warns(ScenarioWarning, match="count as 15 minutes each"):
        vehicles(tmp_path, "junction,time,EBL\nA,7:00,10\n")


def test_roads_with_the_names_of_movements_are_still_roads(tmp_path):
    more = "  - {from: E, to: S, id: EBT}"
    assert vehicles(tmp_path, "from,to,count\nEBT,S-B,6\n", more) == {(0, "EBT", "S-B"): 6}


def test_one_junctions_sheet_and_its_u_turns(tmp_path):
    with pytest.warns(ScenarioWarning, match="U-turns that the map lacks count as left turns"):
        found = vehicles(
            tmp_path, "Start Time,End,EBL,EBU\n7:00,7:30,10,2\n", entry=", junction: A"
        )
    assert found == {(0, "W-A", "A-N"): 12}


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        (CLEAN.replace("B,16:00", "X,16:00"), "line 4: the scenario has no junction 'X'"),
        (CLEAN.replace("100,0", "100,5"), "line 2: junction 'A': EBR has vehicles, but no move"),
        (CLEAN.replace("100", "-4"), "line 2: junction 'A': EBT is -4"),
        (CLEAN + "A,16:00,1,1,0,1\n", "lines 2 and 6 are both for junction 'A' at 16:00"),
        (CLEAN.replace("16:15", "soon"), "line 3: 'soon' is not a time of day"),
        (CLEAN.replace("16:00", "12:45").replace("16:15", "1:00"), "line 3: 1:00 follows noon"),
        (CLEAN.replace("16:15", "18:00"), "more than an hour apart; add a column end"),
        ("time,EBL\n7:00,4\n", "a column junction, or the entry's `junction`"),
    ],
)
def test_counts_that_are_unclear_are_an_error(tmp_path, sheet, message):
    with pytest.raises(ScenarioError, match=message):
        vehicles(tmp_path, sheet)


@given(st.integers(0, 23), st.integers(0, 59))
def test_a_time_of_day_may_be_written_in_several_ways(hour, minute):
    twelve = f"{(hour - 1) % 12 + 1}:{minute:02} {'AP'[hour // 12]}M"
    ways = f"{hour}:{minute:02}", f"{hour:02}{minute:02}", f"{hour:02}:{minute:02}:00", twelve
    assert set(map(time_of_day, ways)) == {3600 * hour + 60 * minute}
