"""Imports run one way, as docs/architecture.md says."""

import ast
import graphlib
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "trafficgym"
LAYERS = [
    "scenario jit extras",
    "formats core",
    "control recording",
    "simulation plugins",
    "view",
    "envs analysis cityflow",
    "learn",
    "evaluation",
    "sweeps",
    "cli",
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names.split()}


def imports(path):
    """The package's files that a file imports anywhere, but for annotations alone."""
    nodes = [n for n in ast.parse(path.read_text()).body if "TYPE_CHECKING:" not in ast.unparse(n)]
    for node in (inner for outer in nodes for inner in ast.walk(outer)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("trafficgym."):
            base = PACKAGE.joinpath(*node.module.split(".")[1:])
            for name in node.names:
                found = (base.with_suffix(".py"), base / f"{name.name}.py", base / "__init__.py")
                yield next(file for file in found if file.is_file())


def layer(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


GRAPH = {path: set(imports(path)) for path in PACKAGE.rglob("*.py") if layer(path) in RANK}


def test_no_import_runs_back_up():
    upward = [
        (path, other)
        for path, others in GRAPH.items()
        for other in others
        if layer(other) != layer(path) and RANK[layer(other)] >= RANK[layer(path)]
    ]
    assert upward == []
    assert set(map(layer, GRAPH)) == set(RANK)


def test_no_modules_import_each_other():
    assert len(list(graphlib.TopologicalSorter(GRAPH).static_order())) == len(GRAPH)
