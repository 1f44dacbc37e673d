import pytest

from tests.scenes import ARMS, PLAIN, refereed
from trafficgym import Builder, ScenarioError
from trafficgym.scenario.generators.compass import Movements


def crossing(arms="ENWS", left_hand=False, **road):
    builder = Builder(left_hand=left_hand, duration=600).junction("C", 0, 0, control="signal")
    for name in arms:
        builder.junction(name, *(300 * x for x in ARMS[name])).road("C", name)
        builder.road(name, "C", **road if name == "W" else {})
    return builder


def turns_by_lane(network):
    movements = Movements(network, (c for c in network.connectors if c.signal))
    found = {}
    for movement in movements.named("EB")[0]:
        for c in movement.connectors:
            found.setdefault(c.source, set()).add(movement.turn)
    return " ".join("".join(sorted(found[lane])) for lane in sorted(found))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"pockets": {"left": 60}}, "RT L"),
        ({"pockets": {"right": 60}}, "R LT"),
        ({"pockets": {"left": {"length": 80, "lanes": 2}, "right": 30}, "lanes": 2}, "R T T L L"),
        ({"pockets": {"right": 60}, "left_hand": True}, "LT R"),
        ({"pockets": {"left": 60}, "lanes": 2, "turns": ["sr", "sl"]}, "RT LT L"),
        ({"pockets": {"left": 60}, "lanes": 2, "arms": "NWS"}, "R R L"),
    ],
)
def test_a_pocket_takes_its_turn_from_the_other_lanes(options, expected):
    assert turns_by_lane(crossing(**options).network) == expected


def test_each_pocket_has_its_length_and_the_through_lanes_run_straight():
    lanes = crossing(pockets={"left": 80, "right": 30}).network.lanes
    line = lanes["W-C.30_0"].shape[-1, 0]
    assert [line - lanes[id].shape[0, 0] for id in ("W-C.80_1", "W-C.30_0")] == [80, 30]
    assert len({lanes[id].shape[0, 1] for id in ("W-C_0", "W-C.80_0", "W-C.30_1")}) == 1


def test_a_pocket_that_overflows_holds_up_the_through_traffic():
    def through_delay(length):
        builder = crossing(pockets={"left": length})
        builder.flow(["W-C", "C-E"], 300, drivers=PLAIN, id="through", arrivals="even")
        builder.flow(["W-C", "C-N"], 300, drivers=PLAIN, arrivals="even")
        trips = refereed(builder.build().until(600), 600, every=5).trips()
        return trips["delay"][["through" in id for id in trips["id"]]].mean()

    assert through_delay(15) > 1.3 * through_delay(200)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pockets": {"left": 290}}, "a pocket of 290 m, where there is room for"),
        ({"pockets": {"left": 60}, "arms": "EWS"}, "a left pocket, but no left turn"),
        ({"pockets": {"left": -1}}, "left pocket: length is -1"),
    ],
)
def test_a_pocket_that_cannot_be_is_an_error(options, message):
    with pytest.raises(ScenarioError, match=f"road 'W-C.*{message}"):
        crossing(**options).build()
