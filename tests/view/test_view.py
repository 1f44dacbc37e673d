import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context

import gymnasium
import imageio.v2 as imageio
import numpy as np
import pytest
from PIL import Image

import trafficgym
from tests.scenes import PLAIN, THROUGH, cross, road
from trafficgym import Simulation
from trafficgym.evaluation.report import report_page
from trafficgym.view import scene
from trafficgym.view.frames import Painter
from trafficgym.view.replay import replay_page
from trafficgym.view.screen import picture

HOSTILE = "</script><img src=x onerror=\"document.title='run'\">$x^$@@TITLE@@"


def painted(frame, colour):
    return np.abs(frame.astype(int) - colour).max(axis=2) < 12


def test_a_vehicle_is_drawn_at_true_scale_where_it_is():
    sim = Simulation(
        road(200)
        .vehicle(["A-B"], driver=PLAIN, position=100, speed=0)
        .incident("stop", "vehicle0")
        .build()
    )
    sim.run(5)
    x = sim.vehicles().x[0]
    frame = picture(sim, Painter(sim.episode.compiled, (400, 400), (x, -1.6), 20))
    rows, columns = np.nonzero(painted(frame, scene.SPEEDS[0])[:350])
    assert (columns.min(), columns.max(), rows.min(), rows.max()) == pytest.approx(
        (100, 199, 182, 217), abs=1
    )


def high_street(left_hand=False):
    """A bus comes to a bay, just beyond a light for people."""
    builder = trafficgym.Builder(left_hand=left_hand).junction("M", 0, 0, control="signal")
    builder.junction("A", -200, 0).junction("B", 200, 0).crosswalk("M", 2000)
    builder.road("A", "M", two_way=True).road("M", "B", two_way=True)
    builder.stop("s", "M-B", 30, dwell=30, bay=True)
    return Simulation(builder.line("7", ["A-M", "M-B"], stops=["s"], departures=[0]).build())


@pytest.mark.parametrize("left_hand", [False, True])
def test_people_a_crosswalk_and_a_bus_in_its_bay_are_drawn(left_hand):
    sim = high_street(left_hand)
    painter = Painter(sim.episode.compiled, (800, 400), (0, 0), 40)

    def where(colour):
        rows, columns = np.nonzero(painted(picture(sim, painter), colour)[50:300])
        return (columns - 400) / 10, (150 - rows) / 10

    sim.run(30)
    assert len(sim.vehicles()) == 0
    (x, y), (stop_x, stop_y) = where(scene.SPEEDS[0]), where(scene.STOP)
    assert y.mean() == pytest.approx(4.8 if left_hand else -4.8, abs=0.1)
    assert stop_x.min() < x.min() < x.max() < stop_x.max() and stop_y.min() < y.min()
    x, y = where(scene.PEOPLE[0])
    assert abs(x).max() <= 1.5 and y.min() < -3.2 and y.max() > 3.2 and abs(y).min() > 3.2
    while sim.pedestrians().is_waiting.all():
        sim.run(3)
    x, y = where(scene.PEOPLE[1])
    assert abs(x).max() <= 1.5 and abs(y).min() < 3


def test_every_kind_of_environment_renders_the_signal_state():
    options = {"render_mode": "rgb_array"}
    single, zoo = (
        gymnasium.make("trafficgym/Signal-v0", **options),
        trafficgym.parallel_env(**options),
    )
    vector, sb3 = (
        gymnasium.make_vec("trafficgym/Network-v0", 2, **options),
        trafficgym.sb3_vec_env(**options),
    )
    for env in (single, zoo, vector, sb3):
        env.reset()
    frames = [single.render(), zoo.render(), *vector.render(), sb3.render()]
    assert all(
        np.array_equal(frame, frames[0]) and frame.shape == (720, 1280, 3) for frame in frames
    )
    for _ in range(4):
        single.step(2)
    greens = [painted(frame, scene.LIGHTS[-1]) for frame in (frames[0], single.render())]
    assert min(green.sum() for green in greens) > 50
    assert not (greens[0] & greens[1]).any()


def record_video(folder):
    env = gymnasium.wrappers.RecordVideo(
        gymnasium.make("trafficgym/Signal-v0", render_mode="rgb_array", duration=25),
        str(folder),
        name_prefix=f"worker{os.getpid()}",
    )
    env.reset(seed=0)
    while not env.step(0)[3]:
        pass
    env.close()


def test_four_workers_record_into_a_missing_folder(tmp_path):
    with ProcessPoolExecutor(4, get_context("spawn"), max_tasks_per_child=1) as pool:
        list(pool.map(record_video, [tmp_path / "new"] * 4))
    assert [
        imageio.get_reader(path).count_frames() for path in (tmp_path / "new").glob("*.mp4")
    ] == [6] * 4


def test_the_render_command_writes_every_format(tmp_path, cli):
    for kind in ("png", "gif", "mp4"):
        arguments = [
            "-c",
            "cycle",
            "-c",
            "actuated",
            "--start",
            60,
            "--seconds",
            5,
            "--size",
            200,
            150,
        ]
        assert (
            cli("render", "intersection", "--out", tmp_path / "new" / f"a.{kind}", *arguments)[0]
            == 0
        )
    assert Image.open(tmp_path / "new" / "a.png").size == (400, 150)
    assert (
        Image.open(tmp_path / "new" / "a.gif").n_frames
        == imageio.get_reader(tmp_path / "new" / "a.mp4").count_frames()
        == 11
    )
    assert cli("render", "intersection", "--out", tmp_path / "a.bmp")[0] == 2


def hostile():
    builder = (
        cross("signal", duration=200)
        .vehicle(THROUGH["W"], driver=PLAIN, id=HOSTILE)
        .flow(THROUGH["N"], 900)
    )
    builder.name = HOSTILE
    return builder.build()


def test_names_stay_text_in_the_report():
    def own(readings):
        return readings.phase

    own.__name__ = HOSTILE
    page = report_page(trafficgym.evaluate(hostile(), ["plan", own], seeds=2))
    assert "<img src=x" not in page
    assert page.count('src="data:image/png') == page.count("<h2>") == 4


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("there is no chromium on the PATH")
    quiet = [
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    with playwright.sync_playwright() as driver:
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        yield driver.chromium.launch(
            executable_path=chromium, args=quiet, chromium_sandbox=not is_root
        )


@contextmanager
def opened(browser, recordings, folder):
    """The page must raise no error, and fetch nothing."""
    (folder / "replay.html").write_text(replay_page(recordings), encoding="utf-8")
    page, problems, requests = browser.new_page(), [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto((folder / "replay.html").as_uri())
    page.evaluate("ready.then(() => 0)")
    yield page
    page.close()
    assert problems == []
    assert [url for url in requests if not url.startswith(("file:", "blob:"))] == []


def test_the_replay_page_plays_in_a_browser(browser, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    recordings = {}
    for name, controller in ((HOSTILE, "plan"), ("other", "actuated")):
        sim = Simulation(hostile(), controller)
        recordings[name] = sim.record()
        sim.run()
    with opened(browser, recordings, tmp_path) as page:
        assert page.locator("h2").all_text_contents() == [HOSTILE, "other"]

        before, after = (recordings[HOSTILE].frame(index) for index in (10, 11))
        page.fill("#scrub", "10.5")
        car = page.evaluate("vehicleAt(data.runs[0], 0, player.frame)")
        assert car["x"] == pytest.approx((before.x[0] + after.x[0]) / 2 - 2.5, abs=0.1)
        view, scale = page.locator(".view canvas").first, page.evaluate("camera.scale")
        box = view.bounding_box()
        view.click(
            position={
                "x": box["width"] / 2 + car["x"] * scale,
                "y": box["height"] / 2 - car["y"] * scale,
            }
        )
        playwright.expect(page.locator("pre").first).to_contain_text(f"vehicle {HOSTILE}")
        view.click()
        playwright.expect(page.locator("pre").first).to_contain_text("signal C\nshows G")

        page.mouse.wheel(0, -400)
        page.wait_for_function(f"camera.scale > {2 * scale}")
        page.mouse.down()
        page.mouse.move(box["width"] / 2 + 100, box["height"] / 2)
        page.mouse.up()
        assert page.evaluate("camera.x * camera.scale") == pytest.approx(-100, abs=3)
        page.select_option("#speed", "60")
        page.click("#play")
        playwright.expect(page.locator("#clock")).to_have_text("3:20", timeout=20_000)
        assert page.title().startswith(HOSTILE)


def test_the_replay_page_has_people_and_keeps_a_bus_in_its_bay(browser, tmp_path):
    sim = high_street()
    recording = sim.record()
    sim.run(120)
    with opened(browser, {"plan": recording}, tmp_path) as page:
        for index in (20, 45, 65):
            people = recording.people[index]
            shown = page.evaluate(f"peopleAt(data.runs[0], {index})")
            assert [person["isWaiting"] for person in shown] == people.is_waiting.tolist() != []
            assert [person["x"] for person in shown] == pytest.approx(people.x, abs=1.3)
            bus = page.evaluate(f"vehicleAt(data.runs[0], 0, {index})")
            assert bus["x"] == pytest.approx(recording.frame(index, True).x[0] - 6, abs=0.1)
    assert 45 in recording.parked and not {20, 65} & recording.parked.keys()
