"""Which code a job runs, so that its result is never served once that code has changed."""

import ast
import contextlib
import functools
import importlib.metadata
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from trafficgym.learn.digests import code_digest, source_files

Versions = dict[str, str]  # by top-level module
LIBRARIES = ("gymnasium", "numba", "numpy", "scipy", "stable_baselines3", "torch")
_distributions = functools.cache(importlib.metadata.packages_distributions)


def _paths(module: str) -> list[Path]:
    """Its file or its folders, found without running it."""
    with contextlib.suppress(ValueError):  # it was made in memory
        if spec := importlib.util.find_spec(module):
            file = [spec.origin] if spec.has_location and spec.origin else []
            return [Path(path) for path in spec.submodule_search_locations or file]
    return []


def _release(module: str, paths: list[Path]) -> str:
    """Its version if it comes from a package index, whose releases never change."""
    if module == "trafficgym":
        return ""
    for found in map(importlib.metadata.distribution, _distributions().get(module, ())):
        is_here = Path(str(found.locate_file(""))) in (path.parent for path in paths)
        installer = (found.read_text("INSTALLER") or "").strip()
        is_local = not installer or (installer != "conda" and found.read_text("direct_url.json"))
        if is_here and (module in LIBRARIES or not is_local):
            return found.version.partition("+")[0]  # builds for the CPU and for GPUs are alike
    return ""


def version_of(module: str) -> str:
    """Its release, or else a digest of its source; nothing if it is not here."""
    paths = _paths(module)
    return _release(module, paths) or " ".join(map(code_digest, paths))


def _imports(file: Path) -> Iterator[str]:
    """Those within functions too."""
    with contextlib.suppress(SyntaxError, ValueError, OSError):  # then it imports nothing
        for node in ast.walk(ast.parse(file.read_bytes())):
            match node:
                case ast.Import(names):
                    yield from (alias.name for alias in names)
                case ast.ImportFrom(module=str(name), level=0):
                    yield name
                case ast.Call(function, [ast.Constant(str(name)), *_]):
                    if ast.unparse(function).endswith(("import_module", "__import__")):
                        yield name


def _used_by(namespace: dict[str, Any]) -> Iterator[str]:
    if file := namespace.get("__file__"):
        yield from _imports(Path(file))
    for name, value in list(namespace.items()):
        if isinstance(value, ModuleType) and not name.startswith("__"):
            yield value.__name__


def versions(namespaces: Iterable[dict[str, Any]] = ()) -> Versions:
    """Of trafficgym, its numerical libraries, and all that users' modules import, however
    indirectly. A namespace holds the globals of such a module."""
    waiting = ["trafficgym", *LIBRARIES, *(name for each in namespaces for name in _used_by(each))]
    found: Versions = {}
    while waiting:
        module = waiting.pop().partition(".")[0]
        if module in found or module in {"", "__main__", *sys.stdlib_module_names}:
            continue
        found[module], paths = version_of(module), _paths(module)
        if module != "trafficgym" and not _release(module, paths):
            files = (file for path in paths for file in source_files(path))
            waiting += [name for file in files for name in _imports(file)]
    return {module: version for module, version in found.items() if version}
