"""Starts the peer simulators on a scenario's own files, when they are installed."""

import importlib
import json
import tempfile
from pathlib import Path
from typing import Any


def optional(name: str) -> Any:
    """The module, or None with a line that says it is missing."""
    try:
        return importlib.import_module(name)
    except ImportError:
        print(f"{name} cannot be imported: its rows are left out")
        return None


def cityflow_engine(cityflow: Any, roadnet: Path | str, flow: Path | str, controlled: bool = False) -> Any:
    config = {
        "interval": 1.0,
        "seed": 0,
        "dir": "",
        "roadnetFile": str(roadnet),
        "flowFile": str(flow),
        "rlTrafficLight": controlled,
        "saveReplay": False,
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "config.json"
        path.write_text(json.dumps(config))
        return cityflow.Engine(str(path), thread_num=1)
