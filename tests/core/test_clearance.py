"""Every change from one green to another is safe, and no longer than it need be."""

import itertools

import gymnasium
import pytest
from hypothesis import given
from hypothesis import strategies as st

import trafficgym
from tests.scenes import cross
from trafficgym import Builder
from trafficgym.scenario import Network, Phase
from trafficgym.scenario.signals import programme

pytestmark = pytest.mark.filterwarnings("ignore::trafficgym.ScenarioWarning")
LINKS = cross("signal").network.signals[0].links


def scenario_with(steps):
    """A crossing under a programme for its first links; the others stay red."""
    network = cross("signal").network
    phases = [Phase(duration, state.ljust(LINKS, "r")) for state, duration in steps]
    network = Network(network.roads, network.junctions, (programme("C", phases),))
    return Builder(network=network).build()


def parsed(text):
    return [(step.split(":")[0], float(step.split(":")[1])) for step in text.split()]


def changes(scenario, **options):
    """For each signal and pair of its greens: the old state, those of each second of the change,
    and the new state."""
    env = trafficgym.parallel_env(scenario, decision=1, dt=1, duration=1e6, **options)
    env.reset(seed=0)
    greens = {id: env.phases(id) for id in env.agents}

    def go_to(targets):
        shown = {id: [] for id in greens}
        for _ in range(500):
            infos = env.step(targets)[4]
            for id, state in env.traffic().signals().items():
                shown[id].append(state)
            if all(
                shown[id][-1] == greens[id][targets[id]] and infos[id]["action_mask"].all()
                for id in greens
            ):
                return shown
        raise AssertionError("a change never ended")

    for old, new in itertools.permutations(range(max(map(len, greens.values()))), 2):
        go_to({id: old % len(own) for id, own in greens.items()})
        for id, shown in go_to({id: new % len(own) for id, own in greens.items()}).items():
            if max(old, new) < len(greens[id]):
                before, after = greens[id][old], greens[id][new]
                yield id, (old, new), before, shown[: shown.index(after)], after


def timings(text):
    """By pair of greens, the seconds of yellow and of all-red."""
    return {
        pair: (sum("y" in state for state in shown), sum("y" not in state for state in shown))
        for _, pair, _, shown, _ in changes(scenario_with(parsed(text)))
    }


def test_skipping_a_phase_keeps_the_all_red_before_cross_traffic():
    found = timings("Ggr:30 ygr:3 rGr:6 ryr:3 rrr:2 rrG:30 rry:3 rrr:2")
    assert (found[0, 1], found[0, 2], found[1, 2]) == ((3, 0), (3, 2), (3, 2))


def test_a_turn_that_is_always_green_does_not_make_a_clearance_an_action():
    text = "Grg:30 yrg:3 rrg:4 rGg:30 ryg:3 rrg:4"
    assert timings(text) == {(0, 1): (3, 4), (1, 0): (3, 4)}
    scenario = scenario_with(parsed(text))
    env = gymnasium.make("trafficgym/Signal-v0", scenario=scenario, clearance_actions=True)
    assert env.action_space.n == 4


def test_a_leading_green_borrows_no_other_transition():
    found = timings("Grr:6 GGr:30 yyr:3 rrG:30 rry:3 rrr:30")
    assert (found[0, 1], found[0, 2], found[2, 0]) == ((0, 0), (3, 0), (3, 30))


def test_a_protocols_all_red_alone_replaces_the_files():
    scenario = scenario_with(parsed("Gr:30 yr:4 rr:1 rG:30 ry:4 rr:1"))
    found = changes(scenario, protocol=trafficgym.Protocol(all_red=3))
    assert {len(shown) for *_, shown, _ in found} == {7}


def least_intergreen(signal, leaving, entering):
    """The least time that the programme leaves between one link's green and another's."""
    phases, gaps = signal.phases * 3, []
    for start in range(len(signal.phases)):
        if phases[start].state[leaving] in "Gg" and phases[start + 1].state[leaving] not in "Gg":
            later = itertools.takewhile(
                lambda p: p.state[entering] not in "Gg", phases[start + 1 :]
            )
            gaps.append(sum(p.duration for p in later if "G" not in p.state or "y" in p.state))
    return min(gaps, default=0)


def check_every_change(scenario):
    signals = {signal.id: signal for signal in scenario.network.signals}
    checked = 0
    for id, _, before, shown, after in changes(scenario):
        signal, links, checked = signals[id], range(len(before)), checked + 1
        stopping = [i for i in links if before[i] in "Gg" and after[i] not in "Gg"]
        starting = [i for i in links if before[i] not in "Gg" and after[i] in "Gg"]
        assert all(shown and shown[0][i] == "y" for i in stopping)
        assert not any(state[i] in "Gg" for state in shown for i in stopping + starting)
        if signal.clearance is not None:
            continue
        assert all(
            state[i] in "Gg" for state in shown for i in links if before[i] == after[i] == "G"
        )
        if not stopping and not any(a + b == "Gg" for a, b in zip(before, after, strict=True)):
            assert not shown
        longest = max(green.yellow for green in signal.greens) or 3
        assert len(shown) <= longest + max(2, *(green.all_red for green in signal.greens)) + 2
        driven = {c.link for c in scenario.network.connectors if c.signal == id}
        for a, b in itertools.product(driven.intersection(stopping), driven.intersection(starting)):
            if not any(p.state[a] in "Gg" and p.state[b] in "Gg" for p in signal.phases):
                own = [g for g in signal.greens if signal.phases[g.phase].state[a] in "Gg"]
                assert len(shown) >= min(
                    least_intergreen(signal, a, b), *(g.yellow + g.all_red or 99 for g in own), 10
                )
    assert checked


@st.composite
def programmes(draw):
    """As netconvert writes them: what stops shows yellow, and an all-red may follow."""
    states = st.text("Ggr", min_size=5, max_size=5).filter(lambda state: "G" in state)
    greens, steps = draw(st.lists(states, min_size=2, max_size=4, unique=True)), []
    for old, new in zip(greens, greens[1:] + greens[:1], strict=True):
        yellow = "".join("y" if a != "r" == b else a for a, b in zip(old, new, strict=True))
        steps.append((old, 20))
        if "y" in yellow:
            steps.append((yellow, draw(st.integers(3, 5))))
            steps += [(yellow.replace("y", "r"), s) for s in draw(st.sampled_from([[], [1], [3]]))]
    return steps


@given(programmes())
def test_every_pair_of_greens_of_any_programme(steps):
    scenario = scenario_with(steps)
    if len(scenario.network.signals[0].greens) > 1:
        check_every_change(scenario)


def without_traffic(scenario):
    return scenario.scale_demand(0)


@pytest.mark.parametrize("name", ["intersection", "arterial", "town-3", "split-town-5"])
def test_every_pair_of_greens_of_the_built_in_signals(name):
    check_every_change(without_traffic(trafficgym.load(name)))


def test_every_pair_of_greens_of_the_public_signals(data):
    for path in sorted(data.glob("sumo/*/*.net.xml")) + sorted(data.glob("corpus/*/*.net.xml*")):
        scenario = trafficgym.load(path, [])
        if any(len(signal.greens) > 1 for signal in scenario.network.signals):
            check_every_change(without_traffic(scenario))
