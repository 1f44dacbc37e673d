"""Names for users' own code. Configs and saved runs hold only names, never code or paths to it."""

import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from trafficgym.control import CONTROLLERS as CLASSICAL
from trafficgym.control import Classical
from trafficgym.control.registry import OPTIMISED

T = TypeVar("T")
AGENTS: dict[str, Any] = {}
CONTROLLERS: dict[str, Any] = {}
OBSERVATIONS: dict[str, Any] = {}
REWARDS: dict[str, Any] = {}
_REGISTRARS: dict[tuple[int, str], dict[str, Any]] = {}


def _registering(table: dict[str, Any], name: str) -> Callable[[T], T]:
    if not isinstance(name, str):
        raise TypeError('expected a name, as in @register_controller("mine")')
    registrar = sys._getframe(2).f_globals

    def register(thing: T) -> T:
        table[name] = thing
        _REGISTRARS[id(table), name] = registrar
        return thing

    return register


def registrars(name: Any) -> list[dict[str, Any]]:
    """The globals of the modules that registered something under a name."""
    return [module for (_, known), module in _REGISTRARS.items() if known == name]


def register_agent(name: str) -> Callable[[T], T]:
    """Decorates a subclass of `trafficgym.learn.Agent`."""
    return _registering(AGENTS, name)


def register_controller(name: str) -> Callable[[T], T]:
    """Decorates a function from readings to phases, or a class whose instances are that."""
    if isinstance(name, str) and Classical.name_in(name) in (*CLASSICAL, OPTIMISED):
        raise ValueError(f"{name!r} is a classical controller's name; choose another")
    return _registering(CONTROLLERS, name)


def register_observation(name: str) -> Callable[[T], T]:
    """Decorates a function from readings to an array with a row for each slot."""
    return _registering(OBSERVATIONS, name)


def register_reward(name: str) -> Callable[[T], T]:
    """Decorates a function from readings to a number for each slot."""
    return _registering(REWARDS, name)


def load_plugin(path: Path) -> ModuleType:
    """Run a Python file that the user has named, so that it registers what it defines."""
    spec = importlib.util.spec_from_file_location(f"trafficgym_plugin_{path.stem}", path)
    if spec is None or spec.loader is None or not path.is_file():
        raise ValueError(f"{path}: expected a plugin, which is a .py file")
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
