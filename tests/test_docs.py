import math
import re
import runpy
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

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

    monkeypatch.chdir(cityflow_files(tmp_path, rlTrafficLight=True).parent)
    (tmp_path / "example.py").write_text(python_of(page), encoding="utf-8")
    runpy.run_path("example.py")
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)[^)]*\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_maskable_ppo_example():
    assert -math.inf < runpy.run_path(str(ROOT / "examples" / "maskable_ppo.py"))["mean_return"] < 0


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
