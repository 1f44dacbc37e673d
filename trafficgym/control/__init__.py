"""Classical signal controllers. They read lane measures and signal state, never vehicles."""

from trafficgym.control.classical import CONTROLLERS
from trafficgym.control.registry import Classical

__all__ = ["CONTROLLERS", "Classical"]
