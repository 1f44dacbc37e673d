"""Makes the batch for a back end."""

from collections.abc import Sequence
from typing import Any

from trafficgym.envs.backends import OtherSimulatorBatch
from trafficgym.envs.batch import Batch
from trafficgym.envs.options import Options
from trafficgym.formats import Source


def make_batch(
    scenario: Source | Sequence[Source],
    num_envs: int,
    options: dict[str, Any],
    shared: bool = False,
    threads: int = 1,
    controller: str | None = None,
) -> Batch:
    parsed = Options(**options)
    if parsed.backend == "trafficgym":
        return Batch(scenario, num_envs, parsed, shared, threads, controller)
    return OtherSimulatorBatch(scenario, num_envs, parsed, shared, controller)
