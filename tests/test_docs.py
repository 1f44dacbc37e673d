import os
import re
import runpy
import subprocess
import sys
from collections import Counter
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import trafficgym
from trafficgym.envs.adapters.sb3 import SharedVecEnv
from trafficgym.learn.acting import torch_threads

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def python_of(page):
    return "\n".join(
        re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if python_of(page)], ids=lambda page: page.name
)
def test_the_examples_in_the_docs_run(page, tmp_path, monkeypatch, capsys):
    from tests.scenes import cityflow_files

    if 'backend="sumo"' in python_of(page):
        pytest.importorskip("libsumo")
    monkeypatch.chdir(cityflow_files(tmp_path, rlTrafficLight=True).parent)
    (tmp_path / "example.py").write_text(python_of(page), encoding="utf-8")
    with torch_threads(1):
        found = runpy.run_path("example.py")
    assert capsys.readouterr().out
    if page.name == "own-agent.md":
        here, there = (
            {row.controller: row.delay.mean for row in found[name].summary()}
            for name in ("here", "there")
        )
        assert here["mine"] < 0.5 * here["plan"] and here["actuated"] < 0.5 * here["plan"]
        assert there["mine"] == pytest.approx(here["mine"], rel=0.3) and len(there) == 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)[^)]*\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_maskable_ppo_example(monkeypatch):
    """It takes no masked action, in training or after, and halves the delay of a fixed cycle."""
    step, counts = SharedVecEnv.step_async, Counter()

    def checked_step(env, actions):
        masks = env.action_masks()
        counts["masked"] += (~masks).sum()
        counts["taken"] += (~masks[range(len(masks)), actions]).sum()
        step(env, actions)

    monkeypatch.setattr(SharedVecEnv, "step_async", checked_step)
    with torch_threads(1):  # puts back what the example sets
        found = runpy.run_path(str(ROOT / "examples" / "maskable_ppo.py"))
    assert counts["masked"] > 10_000 and counts["taken"] == 0
    assert found["delay"] < 0.5 * found["baseline"]["mean_delay"]


def test_the_mappo_example_learns():
    example = runpy.run_path(str(ROOT / "examples" / "mappo.py"))
    with torch_threads(1):
        policy = example["train"]("arterial", example["Settings"](updates=16), duration=600)
        result = trafficgym.evaluate("arterial", {"mappo": policy, "plan": "plan"}, seeds=2)
    first, *_, last = policy.curve.values()
    assert last > 0.7 * first
    assert (result.values("mappo", "mean_delay") < 0.8 * result.values("plan", "mean_delay")).all()


@pytest.mark.parametrize(("given", "expected"), [(None, "0"), ("1", "1")])
def test_the_rllib_example_turns_usage_reports_off_before_ray_loads(given, expected, tmp_path):
    stand_in = "import os\nprint(os.environ.get('RAY_USAGE_STATS_ENABLED'))\nraise SystemExit"
    (tmp_path / "ray.py").write_text(stand_in)
    (tmp_path / "torch.py").touch()
    env = {"PYTHONPATH": str(tmp_path)} | ({"RAY_USAGE_STATS_ENABLED": given} if given else {})
    others = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    command = [sys.executable, ROOT / "examples" / "rllib_ppo.py"]
    assert subprocess.check_output(command, env=others | env, text=True).strip() == expected


def test_the_supersuit_example():
    assert (
        len(runpy.run_path(str(ROOT / "examples" / "supersuit_ppo.py"))["model"].ep_info_buffer)
        == 32
    )


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.ipynb")), ids=lambda path: path.name)
def test_the_notebooks_run_and_draw(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2
