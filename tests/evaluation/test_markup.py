"""Results as a DataFrame, Markdown and LaTeX."""

import dataclasses
import re

import pytest
from markdown_it import MarkdownIt

import trafficgym

NAME = r"[a](http://b) | *c* <i>_d_</i> `e` \input{f} 5% $g$ &amp; #~^"


@pytest.fixture(scope="module")
def result():
    scenario = dataclasses.replace(trafficgym.load("intersection").until(120), name=f"# {NAME}\n-")
    return trafficgym.evaluate(scenario, {NAME: "cycle", "007": "plan"}, seeds=2)


def test_a_dataframe_has_a_row_for_each_controller_and_seed(result):
    pytest.importorskip("pandas")
    frame = result.to_dataframe()
    assert frame[["controller", "seed"]].values.tolist() == [
        [name, seed] for name in (NAME, "007") for seed in (0, 1)
    ]
    means = frame.groupby("controller")["mean_delay"].mean().to_dict()
    assert means == pytest.approx({row.controller: row.delay.mean for row in result.summary()})


def test_markdown_renders_as_the_table_and_nothing_else(result):
    tokens = MarkdownIt("js-default", {"html": True}).parse(result.to_markdown())
    parts = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for own in parts for part in own} == {"text"}
    *cells, caption, verdict = ("".join(part.content for part in own) for own in parts)
    header, rows = result.cells()
    assert cells == [cell for row in (header, *rows) for cell in row]
    assert NAME in caption and verdict.endswith(result.verdict)


def test_latex_has_no_command_or_sign_from_a_name(result):
    text = result.to_latex()
    own = "begin end centering caption resizebox linewidth toprule midrule bottomrule pm"
    signs = "textbackslash textbar textasciigrave textasciitilde ensuremath"
    assert set(re.findall(r"(?<!\\)\\([a-z]+)", text)) == {*own.split(), *signs.split()}
    rows = [line for line in text.splitlines() if line.endswith(r"\\")]
    assert {len(re.split(r"(?<!\\)&", row)) for row in rows} == {len(result.cells()[0])}
    assert all(
        not row.strip().startswith("[") and not re.search(r"(?<!\\)[%#_]", row) for row in rows
    )
    assert any(row.split()[0] == "007" for row in rows)


def test_the_commands_write_both(cli, tmp_path):
    files = "--markdown", tmp_path / "t.md", "--latex", tmp_path / "t.tex"
    assert cli("evaluate", "intersection", "-c", "plan", "--end", 60, *files)[0] == 0
    assert "| plan " in files[1].read_text() and r"\toprule" in files[3].read_text()
    status, _, error = cli("evaluate", "intersection", "--csv", files[1], *files)
    assert status == 2 and "one output would overwrite the other" in error


def test_a_sweep_has_a_table_for_each_scenario(result, tmp_path):
    from trafficgym.sweeps.run import Sweep

    done = Sweep(tmp_path, {"a": result, "b": result}, {}, 0)
    assert done.to_latex().count(r"\toprule") == done.to_markdown().count("Verdict: ") == 2
    pytest.importorskip("pandas")
    assert done.to_dataframe()["scenario"].tolist() == ["a"] * 4 + ["b"] * 4
