"""Bounds on input, set well above real use. docs/scenarios.md lists them."""

FILE_BYTES = 1 << 30  # after gzip expansion too
YAML_BYTES = 16 << 20
NESTING = 64
INCLUDE_DEPTH = 16
INCLUDED_AGAIN = 200_000  # elements of files that are included more than once
VEHICLES = 20_000_000  # expected departures in the window
DURATION = 31 * 86_400.0  # s
CLOCK = 1e10  # s: the latest time of day that a file may name
COORDINATE = 1e8  # m
LENGTH = 1e5  # m, of a lane
CONNECTOR_LENGTH = 1_000.0  # m
SPEED = 200.0  # m/s
LANES_PER_ROAD = 32
CONNECTORS_PER_JUNCTION = 512
PHASES = 1_000
RING_PHASES = 32
ROUTE_ROADS = 100_000
VEHICLE_CLASSES = 31
GRID_SIDE = 300
