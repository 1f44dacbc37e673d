"""CityFlow's Python API on this core: `import trafficgym.cityflow as cityflow`.

docs/migrating.md lists the differences.
"""

from trafficgym.cityflow.engine import Archive, Engine

__all__ = ["Archive", "Engine"]
__version__ = "0.1"  # of the CityFlow API that this follows
