"""Classical signal controllers. They read lane measures and signal state, never vehicles."""

from trafficgym.control.registry import CONTROLLERS, Classical

__all__ = ["CONTROLLERS", "Classical"]
