import numpy as np
import pytest
from scipy.integrate import solve_ivp

from benchmarks import validation
from tests.scenes import PLAIN, driver, lit_road, refereed, road, track
from trafficgym import Simulation
from trafficgym.analysis import equilibrium
from trafficgym.scenario.builtin import ring


@pytest.mark.parametrize("speed", [4.0, 10.0, 17.0])
def test_a_follower_settles_at_the_equilibrium_gap(speed):
    builder = road(20_000, speed=20).vehicle(
        ["A-B"], 0, driver=driver(name="slow", max_speed=speed)
    )
    sim = Simulation(builder.vehicle(["A-B"], 10, driver=PLAIN).build())
    sim.run(600)
    cars = sim.vehicles()
    expected = (PLAIN.min_gap + speed * PLAIN.headway) / np.sqrt(1 - (speed / 20) ** 4)
    assert cars.s[0] - 5 - cars.s[1] == pytest.approx(expected, rel=0.01)


def test_trajectories_approach_the_ode_solution_as_the_step_shrinks():
    def idm(t, state):
        x, v = state
        wanted = 2 + max(0, v * 0.95 + v * (v - 6) / (2 * np.sqrt(2.3 * 2.5)))
        return v, 2.3 * (1 - (v / 20) ** 4 - (wanted / (150 + 6 * t - 5 - x)) ** 2)

    exact = solve_ivp(idm, (1, 40), (5, 0), t_eval=np.arange(2, 41), rtol=1e-9).y[0]
    builder = road(5000, speed=20).vehicle(
        ["A-B"], driver=driver(name="slow", max_speed=6), position=150, speed=6
    )
    scenario = builder.vehicle(["A-B"], 1, driver=PLAIN, speed=0, id="me").build()
    errors = []
    for dt in (1.0, 0.5, 0.1, 0.05):
        me = track(Simulation(scenario, dt=dt), 41)["me"]
        errors.append(np.abs(np.interp(np.arange(2, 41), me["time"], me["s"]) - exact).max())
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 0.3 < errors[0]


def test_flow_on_a_ring_rises_to_a_peak_and_falls_along_the_equilibrium_curve():
    densities = (5, 15, 30, 60, 110)
    flows = [validation.ring_flow(density, PLAIN) for density in densities]
    assert flows[0] < flows[1] < flows[2] > flows[3] > flows[4]
    theory = np.interp(densities, *(curve[::-1] for curve in equilibrium(PLAIN, 30)))
    assert flows == pytest.approx(theory, rel=0.04)


def test_a_small_disturbance_grows_into_a_backward_wave_only_among_gentle_drivers():
    spread, wave_speed = validation.jam_wave(accel=0.9)
    assert spread > 3
    assert -25 < wave_speed < -10
    assert validation.jam_wave(accel=2.0)[0] < 0.1


def test_a_standing_queue_discharges_at_the_usual_saturation_flow():
    assert 1700 < validation.saturation_flow() < 2000


def test_a_queue_settles_at_the_line_and_holds_the_lanes_capacity():
    builder = lit_road([(900, "r"), (10, "G")], before=135)
    scenario = builder.flow(
        ["A-B", "B-C"], 1800, arrivals="even", drivers=driver(min_gap=2.5)
    ).build()
    sim = Simulation(scenario)
    sim.run(300)
    lane, cars = scenario.network.lanes["A-B_0"], sim.vehicles()
    assert (lane.length, lane.capacity) == (pytest.approx(135), 18)
    assert abs(len(cars) - 18) <= 1
    assert (cars.speed == 0).all()
    assert 134 < cars.s.max() < 135


@pytest.mark.parametrize("dt", [0.05, 0.3, 1.0])
def test_close_followers_never_touch_at_any_allowed_step(dt):
    scenario = ring(
        vehicles=60,
        driver=driver(headway=0.3, accel=1.0, spread=0.3, speed_spread=0.2),
        duration=200,
    )
    sim = refereed(scenario, 120, every=1, drain=False, dt=dt)
    assert sim.metrics().running == 60


def test_a_driver_slows_for_a_lower_limit_before_reaching_it():
    builder = road(500, speed=30).junction("C", 900, 0).road("B", "C", speed=8)
    me = track(Simulation(builder.vehicle(["A-B", "B-C"], driver=PLAIN, id="me").build()), 60)["me"]
    assert me["speed"].max() > 25
    assert me["speed"][me["lane"] == "B-C_0"].max() < 9.5
    assert np.diff(me["speed"]).min() > -3.2 * 0.5


def test_positions_stay_exact_on_a_long_drive():
    sim = Simulation(ring(vehicles=10, driver=PLAIN))
    sim.run(3000)
    assert np.ptp(sim.vehicles().speed) < 0.05
    assert sim.metrics().collisions == 0


@pytest.mark.parametrize("dt", [0, 0.01, 1.5, float("nan"), "0.5"])
def test_a_step_outside_the_range_is_refused(dt):
    with pytest.raises(ValueError, match="dt is"):
        Simulation(dt=dt)
