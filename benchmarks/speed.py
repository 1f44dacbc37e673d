"""Prints the speed table, with the other simulators timed in the same run. About twenty minutes.

    python -m benchmarks.speed [PART ...]

Times include reset but not compilation. Vehicles finished stand in brackets.
"""

import contextlib
import sys

from benchmarks import speed_agents as agents
from benchmarks import speed_city as city
from benchmarks import speed_engine as engine
from benchmarks import speed_envs as envs
from benchmarks import speed_export as export
from benchmarks import speed_layers as layers
from benchmarks import speed_sensors as sensors
from benchmarks import speed_tools as tools
from benchmarks.timing import one_core

ON_ONE_CORE = (
    engine.scale,  # first, while the peak memory is still its own
    engine.cityflow_hours,
    engine.large_grid,
    city.detail,
    engine.sumo_hours,
    envs.single_envs,
    envs.batches,
    engine.controllers,
    engine.snapshots,
    engine.start_up,
    engine.memory,
    tools.cityflow_api,
    tools.pictures,
    tools.readings,
    layers.layers,
    layers.loading,
    agents.batched_envs,
    agents.policies,
    sensors.options,
    export.sumo_files,
    export.sumo_backend,
    export.onnx_policy,
)
ON_ALL_CORES = (city.shared_stages, envs.threads, envs.training, layers.default_tables)
PARTS = {part.__name__: part for part in (*ON_ONE_CORE, *ON_ALL_CORES)}


def main(names: list[str]) -> None:
    if unknown := set(names) - PARTS.keys():
        sys.exit(f"unknown part {unknown.pop()!r}, expected some of {', '.join(PARTS)}")
    print("| Work | trafficgym | Against | Ratio | Target |\n|---|---|---|---|---|")
    for name in names or PARTS:
        with one_core() if PARTS[name] in ON_ONE_CORE else contextlib.nullcontext():
            for row in PARTS[name]():
                print(row, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
