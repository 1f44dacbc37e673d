"""Readers for CityFlow, SUMO and native files, behind one `load`."""

from trafficgym.formats.source import Source, load

__all__ = ["Source", "load"]
