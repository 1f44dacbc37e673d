"""Imports the peer simulators, when they are installed."""

import importlib
from typing import Any


def optional(name: str) -> Any:
    """The module, or None with a line that says it is missing."""
    try:
        return importlib.import_module(name)
    except ImportError:
        print(f"{name} cannot be imported: its rows are left out")
        return None
