"""CO2 and stops under `plan`, beside SUMO's on the same scenario and seed.

    python -m benchmarks.emissions [NAME ...]

SUMO's CO2 is what its own emission model reports for each vehicle in each second. It has none for
vehicles that wait to enter, so those are added at a car's idling rate, as in `mean_co2`.
"""

import sys
import warnings
from typing import NamedTuple

import numpy as np

import trafficgym
from benchmarks.timing import RESCO_SETS
from trafficgym.core.measure.exhaust import CAR
from trafficgym.core.measure.metrics import Metrics
from trafficgym.evaluation.controllers import controller_of

SCENARIOS = (*RESCO_SETS, "intersection", "arterial", "hangzhou_4x4")


def in_sumo(scenario: trafficgym.Scenario) -> tuple[float, Metrics]:
    """SUMO's own grams a vehicle, and the metrics of the back end."""
    import libsumo

    steps = controller_of("plan").play(scenario, [0], {"backend": "sumo", "decision": 1})
    batch, total = next(steps), 0.0
    for _ in steps:
        total += sum(map(libsumo.vehicle.getCO2Emission, libsumo.vehicle.getIDList()))
        total += CAR.idle * len(libsumo.simulation.getPendingVehicles())
    metrics = batch.metrics(0)
    return total / 1000 / metrics.due, metrics


class Comparison(NamedTuple):
    name: str
    here: Metrics
    queued: Metrics  # with the queue model everywhere
    sumo: float
    backend: Metrics

    @property
    def errors(self) -> list[float]:
        """Of the CO2, the back end's CO2, the stops, and the queue model's CO2 and stops."""
        here, queued, backend = self.here, self.queued, self.backend
        ours = here.mean_co2, backend.mean_co2, here.mean_stops, queued.mean_co2, queued.mean_stops
        theirs = self.sumo, self.sumo, backend.mean_stops, here.mean_co2, here.mean_stops
        return (np.array(ours) / theirs - 1).tolist()

    def __str__(self) -> str:
        co2, backend, stops, *queued = (f"{error:+.1%}" for error in self.errors)
        return (
            f"| {self.name} | {self.here.mean_co2:.0f} | {self.sumo:.0f} | {co2} | {backend} "
            f"| {self.here.mean_stops:.2f} | {self.backend.mean_stops:.2f} | {stops} "
            f"| {', '.join(queued)} |"
        )


def compare(name: str) -> Comparison:
    scenario = trafficgym.load(name)
    here, queued = (
        trafficgym.evaluate(scenario, "plan", seeds=1, detail=detail).results[0].metrics
        for detail in (None, trafficgym.Detail([]))
    )
    return Comparison(name, here, queued, *in_sumo(scenario))


def main() -> None:
    warnings.simplefilter("ignore", trafficgym.ScenarioWarning)
    print("| Scenario | CO2 | SUMO's | Error | Back end | Stops | SUMO's | Error | Queue model |")
    print("|---" * 9 + "|")
    errors = []
    for name in sys.argv[1:] or SCENARIOS:
        comparison = compare(name)
        errors.append(np.abs(comparison.errors))
        print(comparison, flush=True)
    for label, figure in (("Median", np.median), ("Worst", np.max)):
        print(f"{label} errors:", *(f"{error:.1%}" for error in figure(errors, axis=0)))


if __name__ == "__main__":
    main()
