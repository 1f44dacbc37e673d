import csv

import numpy as np
import pytest
from PIL import Image

from tests.scenes import PLAIN, driver, road, track
from trafficgym import ScenarioError, Simulation, analysis, load
from trafficgym.formats.tables import write_table
from trafficgym.scenario.builtin import ring

TRUE = {"max_speed": 16.0, "headway": 1.4, "min_gap": 2.8, "accel": 1.3, "decel": 1.9}


def recorded(scenario, start, seconds):
    sim = Simulation(scenario)
    recording = sim.record(1, start)
    sim.run(start + seconds)
    return sim, recording


def test_detectors_tell_time_mean_from_space_mean_speed():
    builder = road(2000, lanes=2, speed=30)
    for lane, speed in enumerate((10, 20)):
        builder.flow(
            ["A-B"],
            180,
            arrivals="even",
            drivers=driver(name=str(speed), max_speed=speed),
            lane=lane,
        )
    _, recording = recorded(builder.build(discretionary_changes=False), 300, 1200)
    loop, section = (
        analysis.loop_detector(recording, "A-B", 1000, 600),
        analysis.section_detector(recording, "A-B", 500, 1500, 600),
    )
    assert loop["count"].tolist() == [60, 60]
    assert loop["time_mean_speed"] == pytest.approx(15, rel=0.01)
    for table in (loop, section):
        assert (
            table["flow"][0],
            table["density"][0],
            table["space_mean_speed"][0],
        ) == pytest.approx((360, 7.5, 40 / 3), rel=0.01)
    with pytest.raises(ValueError, match="positions"):
        analysis.loop_detector(recording, "A-B", 2500)


def test_a_section_round_a_ring_sees_every_vehicle():
    _, recording = recorded(ring(vehicles=30, driver=PLAIN), 100, 200)
    assert analysis.section_detector(recording)["density"] == pytest.approx(30, rel=0.002)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_trajectories_and_trips_export(tmp_path, kind):
    sim, recording = recorded(road(100).vehicle(["A-B"], id="=1+1", driver=PLAIN).build(), 1, 20)
    recording.save(tmp_path / f"a.{kind}")
    write_table(sim.trips(), tmp_path / f"b.{kind}")
    if kind == "csv":
        points, trips = (
            list(csv.DictReader((tmp_path / name).read_text().splitlines()))
            for name in ("a.csv", "b.csv")
        )
    else:
        points, trips = (
            pytest.importorskip("pyarrow.parquet").read_table(tmp_path / name).to_pylist()
            for name in ("a.parquet", "b.parquet")
        )
    assert [float(row["x"]) for row in points] == recording.trajectories()["x"].tolist()
    assert len(points) == 6
    assert trips[0]["id"] == ("'=1+1" if kind == "csv" else "=1+1")
    assert float(trips[0]["arrived"]) == pytest.approx(95 / 13.89, abs=0.01)


def test_a_recording_outlives_a_reset():
    sim, recording = recorded(load("intersection"), 0, 60)
    last = sim.vehicles()
    sim.reset(1)
    sim.run(100)
    assert len(recording) == 61
    assert (recording.frame(-1).id.tolist(), recording.frame(-1).x.tolist()) == (
        last.id.tolist(),
        last.x.tolist(),
    )


@pytest.mark.parametrize("kind", ["fundamental", "time-space", "speed-map"])
def test_the_diagram_command_draws(kind, tmp_path, cli):
    assert cli("diagram", kind, "--out", tmp_path / "d.png", "--seconds", 120)[0] == 0
    pixels = np.asarray(Image.open(tmp_path / "d.png").convert("RGB")).astype(int)
    assert (np.ptp(pixels[:, :850], axis=2) > 40).sum() > 500  # colour, left of any colour bar


def test_the_time_space_diagram_has_a_band_for_each_signal():
    assert (
        len(analysis.time_space(recorded(load("arterial"), 100, 60)[1]).axes[0].collections)
        == 1 + 5
    )


@pytest.fixture(scope="module")
def pairs():
    """A known driver behind leaders who stop, crawl and race away."""
    rows = []
    for pair in range(4):
        builder = road(9000, speed=30).vehicle(
            ["A-B"], driver=driver(max_speed=13 + 3 * pair), position=60, speed=8, id="lead"
        )
        builder.vehicle(["A-B"], 1, driver=driver(name="true", **TRUE), speed=8, id="follow")
        builder.incident("stop", "lead", begin=20 + 5 * pair, end=40 + 5 * pair).incident(
            "stop", "lead", begin=90, end=93
        )
        cars = track(Simulation(builder.build(), dt=0.1), 130)
        lead, follow = (
            {name: column[-1280:] for name, column in cars[id].items()} for id in ("lead", "follow")
        )
        rows += zip(
            lead["time"].round(1),
            lead["s"],
            follow["s"],
            lead["speed"],
            follow["speed"],
            [pair] * 1280,
            strict=True,
        )
    return np.array(rows)


HEADER = "time,leader_position,follower_position,leader_speed,follower_speed,pair"


def test_calibration_recovers_known_parameters_and_scenarios_can_use_them(pairs, tmp_path, cli):
    np.savetxt(tmp_path / "p.csv", pairs, "%.4f", ",", header=HEADER, comments="")
    status, printed, _ = cli("calibrate", tmp_path / "p.csv", "--out", tmp_path / "fit.yaml")
    (tmp_path / "s.yaml").write_text("base: intersection\ndrivers: [fit.yaml]\nmix: calibrated")
    (fitted,) = load(tmp_path / "s.yaml").demand.drivers
    assert (status, "do not identify" in printed) == (0, False)
    assert {name: getattr(fitted, name) for name in TRUE} == pytest.approx(TRUE, rel=0.05)


def test_calibration_reads_feet_semicolons_and_a_mapping_and_flags_what_is_unknown(pairs, tmp_path):
    steady = pairs[(pairs[:, 5] == 0) & (pairs[:, 0] > 115)]
    np.savetxt(tmp_path / "clean.csv", steady, "%.6f", ",", header=HEADER, comments="")
    lines = [
        ";".join(f"{value:.6f}".replace(".", ",") for value in row)
        for row in steady[::-1] / (1, 0.3048, 0.3048, 1, 1, 1)
    ]
    (tmp_path / "saved.csv").write_text(
        "\r\n".join(
            [
                "Run 3",
                "",
                "TIME;X1 (ft);X2 [ft];Leader Speed;Follower Speed (m/s);ID",
                *lines,
                ";;;;;",
            ]
        )
    )
    clean = analysis.calibrate(tmp_path / "clean.csv")
    saved = analysis.calibrate(
        tmp_path / "saved.csv", {"leader_position": "x1", "follower_position": "x2"}
    )
    assert saved.error == pytest.approx(clean.error, abs=0.01)
    assert "min_gap" in clean.unidentified
    with pytest.raises(ScenarioError, match="no column 'leader_position'"):
        analysis.calibrate(tmp_path / "saved.csv")
    with pytest.raises(ScenarioError, match="swapped"):
        analysis.calibrate(
            tmp_path / "saved.csv", {"leader_position": "x2", "follower_position": "x1"}
        )
