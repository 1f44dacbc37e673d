"""Imports the libraries that only an extra installs."""

import importlib
from typing import Any


class MissingExtra(ImportError):
    pass


def require(module: str, extra: str) -> Any:
    """Import what an extra installs, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise MissingExtra(
            f'this needs {module}: in trafficgym\'s folder, run pip install ".[{extra}]"'
        ) from None
