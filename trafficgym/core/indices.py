"""Annotations for what is indexed by vehicle or by occupancy, or holds such an index.

Growth, compaction and the removal of a vehicle follow from these, so a new field needs no more
than its declaration. Index 0 stands for nobody.
"""

from typing import Annotated

from trafficgym.jit import Along, Bytes, Floats, Into, Ints, Longs

VEHICLE, OCCUPANCY = "vehicle", "occupancy"
VehicleIndex = Annotated[int, Into(VEHICLE)]
OccupancyIndex = Annotated[int, Into(OCCUPANCY)]
VehicleFloats = Annotated[Floats, Along(VEHICLE)]
VehicleInts = Annotated[Ints, Along(VEHICLE)]
VehicleLongs = Annotated[Longs, Along(VEHICLE)]
VehicleFlags = Annotated[Bytes, Along(VEHICLE)]
# These hold nothing from one tick to the next.
ScratchFloats = Annotated[Floats, Along(VEHICLE, indexed=False)]
ScratchFlags = Annotated[Bytes, Along(VEHICLE, indexed=False)]
