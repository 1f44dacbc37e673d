"""A file's own signal logic, second by second beside SUMO's. Vehicles that stand on the detectors
make the calls, so that nothing depends on how either simulator drives."""

import subprocess
from itertools import groupby
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import trafficgym
from benchmarks.programmes import compare, shown_here, shown_in_sumo
from trafficgym import ScenarioError, ScenarioWarning

SECONDS = 400
NS, NS_LEFT, EW, EW_LEFT = "GGgrrrGGgrrr", "rrGrrrrrGrrr", "rrrGGgrrrGGg", "rrrrrGrrrrrG"
NORTH, EAST, SOUTH, WEST = "top0A0", "right0A0", "bottom0A0", "left0A0"
RING_STATES = {
    1: "rrrrrrrrrrrG",
    2: "rrrGGgrrrrrr",
    3: "rrrrrrrrGrrr",
    4: "GGgrrrrrrrrr",
    5: "rrrrrGrrrrrr",
    6: "rrrrrrrrrGGg",
    7: "rrGrrrrrrrrr",
    8: "rrrrrrGGgrrr",
}


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    """One junction, "A0", with a lane for left turns on each arm."""
    home, path = pytest.importorskip("sumo").SUMO_HOME, tmp_path_factory.mktemp("net") / "n.net.xml"
    pytest.importorskip("libsumo")
    options = "--grid --grid.number=1 --grid.attach-length=200 -L 2 --no-turnarounds --tls.set=A0"
    subprocess.run([Path(home, "bin", "netgenerate"), *options.split(), "-o", path], check=True)
    text = path.read_text()
    for link, arm in zip(range(2, 16, 4), (NORTH, EAST, SOUTH, WEST), strict=True):
        assert f'from="{arm}"' in next(
            line for line in text.splitlines() if f'Index="{link}"' in line
        )
    removed = "".join(
        f'<delete from="{a}" to="A0{b[:-2]}" fromLane="1" toLane="1"/>'
        for a, b in ((NORTH, SOUTH), (SOUTH, NORTH), (EAST, WEST), (WEST, EAST))
    )
    (path.parent / "c.xml").write_text(f"<connections>{removed}</connections>")
    command = [Path(home, "bin", "netconvert"), "-s", path, "-x", path.parent / "c.xml"]
    subprocess.run([*command, "--tls.rebuild", "--no-turnarounds", "-o", path], check=True)
    return path


def standing(*lanes, back=8, depart=0):
    """A vehicle on each lane, `back` metres before the line."""
    return "".join(
        f'<vehicle id="{lane}" depart="{depart}" departLane="{lane[-1]}" departPos="{-back}">'
        f'<route edges="{lane[:-2]}"/><stop lane="{lane}" endPos="{-back}" duration="9999"/>'
        "</vehicle>"
        for lane in lanes
    )


def config(net, folder, logic, vehicles="", begin=0):
    vehicles = vehicles or f'<trip id="t" depart="{begin}" from="A0top0" to="A0top0"/>'
    (folder / "a.xml").write_text(f"<additional>{logic}</additional>")
    (folder / "r.xml").write_text(f"<routes>{vehicles}</routes>")
    (folder / "run.sumocfg").write_text(
        f'<configuration><net-file value="{net}"/><route-files value="r.xml"/><additional-files '
        f'value="a.xml"/><begin value="{begin}"/><end value="{begin + SECONDS}"/></configuration>'
    )
    return folder / "run.sumocfg"


def logic(kind, phases, name="own", offset=0, **parameters):
    keys = {key.replace("_", "-"): value for key, value in parameters.items()}
    keys = {key.replace("A0-", "A0_"): value for key, value in keys.items()}
    given = "".join(f'<param key="{key}" value="{value}"/>' for key, value in keys.items())
    head = f'<tlLogic id="A0" type="{kind}" programID="{name}" offset="{offset}">'
    return f"{head}{phases}{given}</tlLogic>"


def stages(*greens, more=None):
    """Each green and its yellow. `more` has further attributes, by the index of the step."""
    steps = []
    for state in greens:
        steps.append(f'duration="20" minDur="6" maxDur="31" state="{state}"')
        steps.append(f'duration="3" state="{state.lower().replace("g", "y")}"')
    return "".join(f"<phase {step} {(more or {}).get(i, '')}/>" for i, step in enumerate(steps))


def nema(offset=0, **parameters):
    phases = "".join(
        f'<phase duration="99" minDur="5" maxDur="{10 if n % 2 else 25}" vehext="2" yellow="3" '
        f'red="2" name="{n}" state="{state}"/>'
        for n, state in RING_STATES.items()
    )
    usual = {
        "ring1": "1,2,3,4",
        "ring2": "5,6,7,8",
        "barrierPhases": "4,8",
        "barrier2Phases": "2,6",
    }
    return logic("NEMA", phases, offset=offset, **usual | parameters)


def coordinated(**parameters):
    return nema(17, coordinate_mode="true", total_cycle_length=90, **parameters)


def waut(*switches, more=""):
    listed = "".join(f'<wautSwitch time="{time}" to="{to}"/>' for time, to in switches)
    return (
        logic("static", stages(NS, EW), "a")
        + logic("static", stages(EW, EW_LEFT, NS), "b", 11)
        + f'<WAUT id="w" startProg="a" {more}>{listed}</WAUT>'
        '<wautJunction wautID="w" junctionID="A0"/>'
    )


ON_LOOP = {"back": 25}  # a loop is 27.4 m before the line
CHOICES = {0: 'next="0 1"', 2: 'next="3"', 3: 'next="4"', 4: 'next="5"'}
WINDOWS = {0: 'earliestEnd="15" latestEnd="25"', 2: 'earliestEnd="50" latestEnd="52"'}
OWN_LOOP = f'<inductionLoop id="d" lane="{NORTH}_0" pos="-62" file="NUL"/>'
CASES = {
    "next": (logic("static", stages(NS, NS_LEFT, EW, more={1: 'next="4"'}), offset=40), ""),
    "gap out": (logic("actuated", stages(NS, EW), offset=19), ""),
    "max out": (logic("actuated", stages(NS, EW)), standing(f"{NORTH}_0", **ON_LOOP)),
    "short of the loop": (logic("actuated", stages(NS, EW)), standing(f"{NORTH}_0")),
    "a turn that yields": (
        logic("actuated", stages(NS, NS_LEFT, EW)),
        standing(f"{NORTH}_1", **ON_LOOP),
    ),
    "detector-gap": (
        logic("actuated", stages(NS, EW), detector_gap=1),
        standing(f"{NORTH}_0", back=12),
    ),
    "jam": (
        logic("actuated", stages(NS, EW), jam_threshold=60),
        standing(f"{NORTH}_0", **ON_LOOP),
    ),
    "own loop": (
        OWN_LOOP + logic("actuated", stages(NS, EW), **{f"{NORTH}_0": "d"}),
        standing(f"{NORTH}_0", back=60),
    ),
    "rest": (logic("actuated", stages(NS, EW, EW_LEFT, more=CHOICES)), ""),
    "choice": (
        logic("actuated", stages(NS, EW, EW_LEFT, more=CHOICES)),
        standing(f"{EAST}_0", **ON_LOOP),
    ),
    "windows": (
        logic("actuated", stages(NS, EW, more=WINDOWS), offset=7, coordinated="true", cycleTime=60),
        standing(f"{NORTH}_0", **ON_LOOP),
    ),
    "delay, empty": (logic("delay_based", stages(NS, EW)), ""),
    "delay, rests": (logic("delay_based", stages(NS, EW), extendMaxDur="true"), ""),
    "delay": (logic("delay_based", stages(NS, EW)), standing(f"{NORTH}_0")),
    "recall": (nema(), ""),
    "one ring extends": (nema(), standing(f"{EAST}_1", f"{NORTH}_0")),
    "max recall": (nema(minRecall="", maxRecall="2,4,6,8"), ""),
    "rings rest": (nema(minRecall="2,6"), ""),
    "dual entry": (nema(minRecall="2,6"), standing(f"{NORTH}_0")),
    "a left turn alone": (nema(minRecall="2,6"), standing(f"{WEST}_1")),
    "lagging": (nema(ring1="2,1,3,4", barrier2Phases="1,6"), ""),
    "coordinated": (coordinated(), ""),
    "type 170": (coordinated(controllerType="Type 170"), standing(f"{NORTH}_0")),
    "floating force-off": (coordinated(minRecall="2,6"), standing(f"{NORTH}_0")),
    "fixed force-off": (coordinated(fixForceOff="true"), standing(f"{NORTH}_0")),
    "coordinated left turn": (coordinated(minRecall="2,6"), standing(f"{WEST}_1")),
    "schedule": (waut((100, "b"), (250, "off"), (300, "a"), more='refTime="7"'), ""),
    "repeating schedule": (waut((30, "b"), (100, "a"), more='period="150"'), ""),
}


def runs(states):
    return [(state, len(list(run))) for state, run in groupby(states)]


@pytest.mark.parametrize("case", CASES)
def test_each_second_shows_what_sumo_shows(net, tmp_path, case):
    """SUMO finds the first phase of a coordinated controller in its own way, so the first cycles
    are left out there."""
    path = config(net, tmp_path, *CASES[case])
    first = 180 if "coordinate-mode" in CASES[case][0] else 0
    ours, theirs = shown_here(path)["A0"], shown_in_sumo(path, SECONDS)["A0"]
    assert runs(ours[first:]) == runs(theirs[first:])


def test_a_window_begins_with_the_programme_of_its_time_of_day(net, tmp_path):
    path = config(net, tmp_path, waut((100, "b"), (5000, "a")), begin=1000)
    assert shown_here(path)["A0"] == shown_in_sumo(path, SECONDS)["A0"]
    assert EW_LEFT in shown_here(path)["A0"]


FLOWS = "".join(
    f'<flow id="{a}{b}" from="{a}" to="A0{b[:-2]}" end="{SECONDS}" period="{period}" '
    'departLane="best"/>'
    for a, straight, left in (
        (NORTH, SOUTH, EAST),
        (EAST, WEST, SOUTH),
        (SOUTH, NORTH, WEST),
        (WEST, EAST, NORTH),
    )
    for b, period in ((straight, 11), (left, 29))
)


@pytest.mark.parametrize(
    "own",
    [
        logic("actuated", stages(NS, NS_LEFT, EW, EW_LEFT)),
        logic("delay_based", stages(NS, NS_LEFT, EW, EW_LEFT)),
        nema(minRecall="2,6"),
    ],
    ids=["actuated", "delay_based", "NEMA"],
)
def test_traffic_fares_as_in_sumo(net, tmp_path, own):
    comparison = compare(config(net, tmp_path, own, FLOWS))
    assert abs(comparison.error) < 0.15
    assert abs(np.median(comparison.green_errors)) < 0.4


@pytest.mark.parametrize("own", ['<tlLogic id="A0" programID="off"/>', waut((5, "off"))])
def test_without_lights_only_the_major_road_waits_inside_the_junction(net, tmp_path, own):
    """Left turners from two roads would stand in each other's way there for good."""
    sim = trafficgym.Simulation(config(net, tmp_path, own, FLOWS.replace('"29"', '"13"')))
    waiting = {c.source[:-2] for c in sim.scenario.network.connectors if c.wait_inside}
    assert waiting in ({NORTH, SOUTH}, {EAST, WEST})
    sim.run(3 * SECONDS)
    assert sim.metrics().finished == sim.metrics().due


def test_the_actions_of_a_dual_ring_are_the_phases_that_may_run_together(net, tmp_path):
    path = config(net, tmp_path, nema(), FLOWS)
    env = gymnasium.make("trafficgym/Signal-v0", scenario=path).unwrapped
    assert {NS, NS_LEFT, EW, EW_LEFT} < set(env.phases("A0")) and len(env.phases("A0")) == 8
    old = gymnasium.make("trafficgym/Signal-v0", scenario=path, clearance_actions=True).unwrapped
    assert old.phases("A0") == tuple(RING_STATES.values())


@pytest.mark.parametrize("own", [nema(), waut((100, "b"), (250, "off"))], ids=["NEMA", "WAUT"])
def test_a_controller_takes_the_place_of_the_logic_in_sumo_too(net, tmp_path, own):
    path = config(net, tmp_path, own, FLOWS)
    env = gymnasium.make("trafficgym/Signal-v0", scenario=path, backend="sumo")
    env.reset(seed=0)
    shown = set()
    for _ in range(60):
        env.step(0)
        shown.add(pytest.importorskip("libsumo").trafficlight.getRedYellowGreenState("A0"))
    env.close()
    assert shown == {env.unwrapped.phases("A0")[0]}


@pytest.mark.parametrize(
    ("own", "message"),
    [
        (logic("actuated", stages(NS, EW, more={1: 'next="9"'})), r"phase 1: next is \[9\]"),
        (logic("actuated", stages(NS, EW), max_gap="long"), "max-gap is 'long'"),
        (logic("actuated", stages(NS, EW), **{f"{NORTH}_0": "d"}), "no inductionLoop 'd'"),
        (logic("actuated", stages(NS, "GGr")), "differ in length"),
        (nema(ring1="1,2,3,9"), "no phase 9"),
        (nema(coordinate_mode="true", total_cycle_length=80), "come to 90 s, but the cycle is 80"),
        (waut((10, "c")), "no programme 'c'"),
    ],
)
def test_a_programme_that_cannot_run_is_an_error(net, tmp_path, own, message):
    with pytest.raises(ScenarioError, match=message):
        trafficgym.load(config(net, tmp_path, own))


def test_conditions_are_noted_and_the_gaps_decide(net, tmp_path):
    own = logic("actuated", stages(NS, EW, more={1: 'earlyTarget="z:d > 1"'}))
    with pytest.warns(ScenarioWarning, match="own switching conditions"):
        assert runs(shown_here(config(net, tmp_path, own))["A0"])[0] == (NS, 6)
