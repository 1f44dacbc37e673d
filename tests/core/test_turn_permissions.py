import dataclasses

from msgspec.structs import replace

from trafficgym import Simulation, load


def test_no_car_takes_the_link_for_buses_beside_its_own():
    scenario = load("intersection").with_drivers({"normal": 1}).until(300)
    network = scenario.network
    straight = [c for c in network.connectors if (c.source[:3], c.target[:3]) == ("W-C", "C-E")]
    assert len({c.source for c in straight}) > 1
    for_buses = {c.id for c in straight if c.source == straight[-1].source}

    def limited(connector):
        return replace(connector, allow=frozenset({"bus"}) if connector.id in for_buses else None)

    junctions = tuple(
        replace(junction, connectors=tuple(map(limited, junction.connectors)))
        for junction in network.junctions
    )
    sim = Simulation(scenario.replace(network=dataclasses.replace(network, junctions=junctions)))
    recording = sim.record(0.5)
    sim.run(1200)
    assert for_buses.isdisjoint(recording.trajectories()["lane"])
    assert sim.metrics().finished == sim.metrics().due > 100
