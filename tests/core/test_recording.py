"""Recordings and scenarios share no array with their users, and `render` bounds its memory."""

import json
import pickle
import re
from itertools import combinations

import numpy as np
import pytest

from trafficgym import Simulation, analysis, load


@pytest.fixture
def recording(monkeypatch):
    """On several buffers, and with empty frames."""
    monkeypatch.setattr("trafficgym.recording.BUFFER_SAMPLES", 100)
    sim = Simulation(load("intersection").until(30))
    recording = sim.record()
    sim.run(300)
    assert recording.rows > 500 and recording.counts[-1] == 0
    return recording


def test_changing_what_a_recording_gave_changes_nothing(recording):
    def arrays():
        whole = recording.samples, recording.times, recording.counts, recording.colours
        return [*whole, *vars(recording.frame(20)).values(), *recording.trajectories().values()]

    before = [array.copy() for array in arrays()]
    for array in arrays():
        array[...] = np.zeros((), array.dtype)
    assert all(map(np.array_equal, arrays(), before))


def test_no_two_columns_of_a_table_overlap(recording):
    for table in (
        recording.trajectories(),
        analysis.loop_detector(recording, None, 50),
        analysis.section_detector(recording),
    ):
        assert not any(np.shares_memory(*pair) for pair in combinations(table.values(), 2))


def test_frames_are_the_rows_of_the_trajectories(recording):
    speeds = [recording.frame(index).speed for index in range(len(recording))]
    assert np.array_equal(np.concatenate(speeds), recording.trajectories()["speed"])
    recording.stop(25)
    assert np.array_equal(np.concatenate(speeds[:25]), recording.trajectories()["speed"])


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_saving_in_parts_gives_the_same_table(recording, tmp_path, monkeypatch, kind):
    parquet = pytest.importorskip("pyarrow.parquet") if kind == "parquet" else None
    paths = tmp_path / f"whole.{kind}", tmp_path / f"parts.{kind}"
    recording.save(paths[0])
    monkeypatch.setattr("trafficgym.recording.SAVED_AT_ONCE", 1)
    recording.save(paths[1])
    whole, parts = (parquet.read_table(path) if parquet else path.read_text() for path in paths)
    assert whole == parts and len(whole) >= recording.rows


def test_a_period_that_is_rounded_is_noted():
    with pytest.warns(UserWarning, match=r"0\.5 s apart, not 0\.7 s"):
        Simulation("intersection").record(0.7)


def test_a_scenarios_arrays_cannot_be_changed():
    for scenario in (load("intersection"), pickle.loads(pickle.dumps(load("intersection")))):
        network = scenario.network
        junction = next(each for each in network.junctions if each.yields is not None)
        for array in (network.roads[0].lanes[0].shape, junction.connectors[0].shape):
            with pytest.raises(ValueError, match="read-only"):
                array += 1
        assert not junction.yields.flags.writeable


def test_render_shortens_its_default_where_there_are_many_vehicles(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("trafficgym.evaluation.render.MOST_SAMPLES", 20_000)
    out = tmp_path / "a.html"

    def rendered(*options):
        status, _, notes = cli("render", "intersection", "--out", out, *options)
        assert status == 0
        data = json.JSONDecoder().raw_decode(re.search(r'\{"version".*', out.read_text())[0])[0]
        return data["frames"], [sum(run["counts"]) for run in data["runs"]], notes

    for names in (("cycle", "actuated"), ("actuated", "cycle")):
        frames, samples, notes = rendered("-c", names[0], "-c", names[1])
        assert 10_000 < max(samples) < 11_000 and f"only {frames - 1} of 3600 s" in notes
    frames, samples, notes = rendered("--seconds", 900)
    assert (frames, notes) == (901, "") and samples[0] > 20_000
    status, _, notes = cli("diagram", "speed-map", "--out", tmp_path / "a.png")
    assert status == 0 and "of 900 s were recorded" in notes


def test_render_notes_an_option_that_it_does_not_use(cli, tmp_path):
    options = "--seconds", 5, "--centre", "C", "--out", tmp_path / "a.csv"
    assert "--centre does nothing for a .csv file" in cli("render", "intersection", *options)[2]


def test_recordings_side_by_side_agree_and_a_snapshot_adds_to_none():
    sim = Simulation("intersection")
    first, second = sim.record(), sim.record()
    sim.run(50)
    saved = sim.snapshot()
    sim.run(50)
    assert len(first) == 101 and np.array_equal(first.samples, second.samples)
    sim.restore(saved)
    sim.run(100)
    assert len(first) == len(second) == 101
