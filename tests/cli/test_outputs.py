"""No output replaces an input, and a write that fails says so and loses nothing."""

import contextlib
import os
import resource
import shutil
import sys
from pathlib import Path

import pytest

import trafficgym
from trafficgym.formats.files import write_whole

EVALUATE = ("evaluate", "top.yaml", "-c", "plan", "--seeds", 1)
RENDER = ("render", "top.yaml", "--start", 0, "--seconds", 5, "--size", 300, 300)
FILES = {
    "top.yaml": "base: in/base.yaml\ndrivers: [slow.yaml]\nduration: 60\n",
    "in/base.yaml": "base: intersection\nkeep_demand: false\ndemand: [{od: od.csv}]\n",
    "in/od.csv": "origin,destination,rate\nW,E,600\n",
    "slow.yaml": "drivers: [{name: slow, accel: 1}]\n",
    "timings.csv": "30\n",
    "late.csv": "0\n",
    "timings_helper.py": "",
    "plugin.py": (
        "import pathlib, timings_helper, trafficgym\n"
        "pathlib.Path('timings.csv').read_text()\n"
        "@trafficgym.register_controller('reads-late')\n"
        "def choose(readings):\n"
        "    return readings.phase * int(pathlib.Path('late.csv').read_text())\n"
    ),
}


def contents():
    files = (path for path in Path().rglob("*") if "__pycache__" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in files}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    Path("soft.csv").symlink_to("in/od.csv")
    os.link("in/od.csv", "hard.csv")
    os.link("in/od.csv", "hard.png")
    Path("folder.mp4").mkdir()
    yield
    sys.modules.pop("timings_helper", None)
    trafficgym.plugins.CONTROLLERS.pop("reads-late", None)


@pytest.fixture
def refused(cli, monkeypatch):
    """The message of a command that ends before any run, and changes no file."""

    def run(*arguments):
        monkeypatch.setattr(
            "trafficgym.core.episode.Episode.reset", lambda *_: pytest.fail("it ran")
        )
        before = contents()
        status, out, error = cli(*arguments)
        assert (status, out) == (2, "") and contents() == before
        return error

    return run


@contextlib.contextmanager
def full_disk():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    "arguments",
    [
        *((*EVALUATE, "--csv", name) for name in ("in/od.csv", "soft.csv", "hard.csv")),
        (*EVALUATE, "--csv", "new/../in/od.csv"),
        *((*EVALUATE, "--report", name) for name in ("top.yaml", "in/base.yaml", "slow.yaml")),
        *(
            (*EVALUATE, "--plugin", "plugin.py", "--csv", name)
            for name in ("plugin.py", "timings.csv")
        ),
        (*RENDER, "--out", "in/od.csv"),
        ("diagram", "time-space", "--scenario", "top.yaml", "--out", "hard.png"),
        ("calibrate", "in/od.csv", "--out", "soft.csv"),
    ],
)
def test_an_output_that_is_an_input_is_refused(refused, arguments):
    assert "would overwrite the input" in refused(*arguments)


def test_what_a_plugin_imports_or_reads_during_the_run_is_kept(cli):
    before = contents()
    for name in ("timings_helper.py", "late.csv"):
        status, _, error = cli(
            *EVALUATE, "--plugin", "plugin.py", "-c", "reads-late", "--csv", name
        )
        assert status == 2 and "would overwrite the input" in error and contents() == before


def test_a_trained_policy_is_never_an_output(refused):
    shutil.copytree(Path(trafficgym.__file__).parent / "learn" / "pretrained", "run")
    os.link("run/weights.npz", "linked.csv")
    for more in (["run/weights.npz"], ["run/curve.csv"], ["linked.csv", "-c", "run"]):
        assert "would overwrite" in refused(*EVALUATE, "--csv", *more)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*EVALUATE, "--csv", "a", "--report", "a"), "overwrite the other"),
        ((*EVALUATE, "--csv", "a/b", "--report", "in/../a"), "overwrite the other"),
        ((*EVALUATE, "--csv", "in"), "is a folder"),
        ((*EVALUATE, "--report", "slow.yaml/a.html"), "Not a directory"),
        ((*RENDER, "--out", "folder.mp4"), "is a folder"),
        (("diagram", "time-space", "--out", "plot"), "ends in .png"),
        (("import", "town.osm", "--out", "slow.yaml/town"), "Not a directory"),
    ],
)
def test_an_output_that_cannot_be_written_is_refused(refused, arguments, message):
    assert message in refused(*arguments)


@pytest.mark.parametrize(
    "arguments",
    [
        *((*RENDER, "--out", f"a.{kind}") for kind in ("mp4", "gif", "png", "html", "csv")),
        (*EVALUATE, "--csv", "a.csv"),
        ("diagram", "time-space", "--scenario", "top.yaml", "--seconds", 20, "--out", "a.svg"),
    ],
)
def test_a_write_that_fails_is_an_error_and_leaves_the_old_file(cli, arguments):
    assert cli(*arguments)[0] == 0
    before = contents()
    with full_disk():
        status, out, error = cli(*arguments)
    assert status == 2 and "Wrote" not in out and f"cannot write {arguments[-1]}" in error
    assert contents() == before


def test_a_default_name_leaves_the_earlier_output(cli):
    Path("replay.html").write_text("earlier")
    assert cli(*RENDER)[1] == "Wrote replay-2.html\n"
    assert Path("replay.html").read_text() == "earlier"


def test_a_replaced_file_keeps_its_links_and_permissions():
    Path("in/od.csv").chmod(0o600)
    write_whole(Path("soft.csv"), b"new")
    assert Path("soft.csv").is_symlink() and Path("in/od.csv").read_bytes() == b"new"
    assert Path("in/od.csv").stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_to():
    reader, writer = os.pipe()
    write_whole(Path(f"/dev/fd/{writer}"), b"rows")
    os.close(writer)
    with open(reader, "rb") as pipe:
        assert pipe.read() == b"rows"
