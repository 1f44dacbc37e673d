"""Short hashes, which tell whether a scenario or some code is still what it was."""

import dataclasses
import hashlib
from pathlib import Path
from typing import Any

import msgspec

from trafficgym.scenario.scenario import Scenario

PACKAGE = Path(__file__).parents[1]


def digest(value: Any) -> str:
    def plain(array: Any) -> Any:
        return array.shape, array.tobytes()

    encoded = msgspec.msgpack.encode(value, enc_hook=plain, order="deterministic")
    return hashlib.sha256(encoded).hexdigest()[:20]


def scenario_digest(scenario: Scenario) -> str:
    """Of what it holds, wherever its files lie."""
    names = {field.name for field in dataclasses.fields(scenario)} - {"files", "notes", "_derived"}
    return digest({name: getattr(scenario, name) for name in names})


def source_files(path: Path) -> list[Path]:
    """A module's file, or the modules of a package. Hidden files and folders are editors' own."""
    if not path.is_dir():
        return [path]
    found = (file for file in path.rglob("*.py") if file.is_file())
    return sorted(f for f in found if not any(p[0] == "." for p in f.relative_to(path).parts))


def code_digest(path: Path = PACKAGE) -> str:
    """Of a module or a package, wherever it lies and whatever its line ends."""
    files = source_files(path)
    return digest({f.relative_to(path).as_posix(): f.read_bytes().splitlines() for f in files})
