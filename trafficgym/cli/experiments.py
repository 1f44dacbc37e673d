"""The commands `train`, `evaluate` and `sweep`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import trafficgym
from trafficgym.cli.common import (
    Begin,
    Controllers,
    DemandFiles,
    End,
    Plugins,
    ProtocolName,
    ScenarioName,
    SkipBadTrips,
    load_plugins,
)
from trafficgym.cli.outputs import check_outputs, write_text
from trafficgym.evaluation.run import DEFAULT_CONTROLLERS

COMPARED = 3  # scenarios, after training
Markdown = Annotated[Path | None, Option(help="Write the tables to a Markdown file.")]
Latex = Annotated[Path | None, Option(help="Write the tables to a LaTeX file.")]


def _write_tables(result: Any, markdown: Path | None, latex: Path | None) -> None:
    if markdown:
        write_text(markdown, result.to_markdown())
    if latex:
        write_text(latex, result.to_latex())


def train(
    config: Annotated[Path | None, Argument(help="A YAML experiment; see configs/.")] = None,
    scenario: Annotated[
        list[str] | None, Option(help="Repeat it to train on several at once.")
    ] = None,
    demand: DemandFiles = None,
    skip_bad_trips: SkipBadTrips = False,
    begin: Begin = None,
    end: End = None,
    protocol: ProtocolName = None,
    agent: Annotated[str | None, Option(help="ppo, or one that a plugin registers.")] = None,
    minutes: Annotated[float | None, Option(help="The budget in time (by default 1).")] = None,
    steps: Annotated[
        int | None, Option(help="The budget in agent steps; this is repeatable.")
    ] = None,
    seed: int | None = None,
    device: Annotated[
        str | None, Option(help="Where the network learns: cpu (the default), cuda, mps or auto.")
    ] = None,
    out: Annotated[
        Path | None, Option(help="The run's folder; by default a new one in runs/.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out.")] = False,
    plugin: Plugins = None,
) -> None:
    """Train one policy for all signals, then compare it with the baselines on unseen seeds."""
    from trafficgym.learn.runs import Run

    load_plugins(plugin)
    changes: dict[str, Any] = {
        "protocol": protocol,
        "agent": agent,
        "minutes": minutes,
        "steps": steps,
        "seed": seed,
        "device": device,
        "demand_files": demand or None,
        "skip_bad_trips": skip_bad_trips or None,
        "begin": begin,
        "end": end,
    }
    folder = trafficgym.train(
        config, scenario=scenario and list(scenario), out=out, resume=resume, **changes
    )
    trained = Run(folder).config
    sources = trained.scenarios
    print(f"The run is in {folder}", flush=True)
    if len(sources) > COMPARED:
        print(f"The tables are for the first {COMPARED} of its {len(sources)} scenarios.")
    for source in sources[:COMPARED]:
        loaded = trained.load(source)
        print(f"\n{trafficgym.evaluate(loaded, [folder, *DEFAULT_CONTROLLERS], tune=True)}")


def evaluate(
    scenario: ScenarioName,
    controller: Controllers = None,
    demand: DemandFiles = None,
    protocol: ProtocolName = None,
    seeds: Annotated[int, Option(min=1, max=100_000, help="How many, from 0.")] = 5,
    backend: Annotated[str, Option(help="trafficgym, sumo or cityflow.")] = "trafficgym",
    tune: Annotated[
        bool | None,
        Option(help="Tune each baseline on separate seeds. Without -c, that is the default."),
    ] = None,
    robustness: Annotated[
        bool,
        Option(
            "--robustness", help="Also other demand and drivers, an incident, and poor sensors."
        ),
    ] = False,
    jitter: Annotated[float, Option(help="Shift each departure by up to this many seconds.")] = 0.0,
    scale: Annotated[float, Option(help="Multiply the demand.")] = 1.0,
    warmup: Annotated[
        float, Option(help="Seconds under the plan first, left out of the metrics.")
    ] = 0.0,
    penetration: Annotated[
        float | None, Option(help="The share of vehicles that sensors see.")
    ] = None,
    loops: Annotated[bool | None, Option(help="Loop detectors are the only sensors.")] = None,
    sensor_delay: Annotated[
        float | None, Option(help="Readings are this many seconds old.")
    ] = None,
    sensor_noise: Annotated[float | None, Option(help="The relative error of a reading.")] = None,
    failed_detectors: Annotated[
        float | None, Option(help="The share of lanes whose sensors fail.")
    ] = None,
    skip_bad_trips: SkipBadTrips = False,
    begin: Begin = None,
    end: End = None,
    json: Annotated[
        bool, Option("--json", help="Print only JSON: an object for each controller and seed.")
    ] = False,
    csv: Annotated[Path | None, Option(help="Write those rows to a CSV file.")] = None,
    markdown: Markdown = None,
    latex: Latex = None,
    report: Annotated[Path | None, Option(help="Write a report as one HTML file.")] = None,
    plugin: Plugins = None,
) -> None:
    """Compare controllers on the same seeds: by default every baseline, tuned."""
    with contextlib.redirect_stdout(sys.stderr):  # whatever a plugin or another simulator prints
        load_plugins(plugin)
        loaded = trafficgym.load(
            scenario, demand, skip_bad_trips=skip_bad_trips, begin=begin, end=end
        )
        loaded = loaded.scale_demand(scale)
        check_outputs(csv, markdown, latex, report, controllers=controller)
        options: dict[str, Any] = {
            "protocol": protocol,
            "seeds": seeds,
            "backend": backend,
            "jitter": jitter,
            "warmup": warmup,
        }
        sensors = {
            "penetration": penetration,
            "loops": loops,
            "sensor_delay": sensor_delay,
            "sensor_noise": sensor_noise,
            "failed_detectors": failed_detectors,
        }
        options |= {name: value for name, value in sensors.items() if value is not None}
        result = trafficgym.evaluate(
            loaded, controller or None, tune=tune, robustness=robustness, **options
        )
    print(result.to_json() if json else result)
    if csv:
        write_text(csv, result.to_csv())
    _write_tables(result, markdown, latex)
    if report:
        from trafficgym.evaluation.report import report_page

        write_text(report, report_page(result))


def sweep(
    config: Annotated[Path, Argument(help="A YAML sweep; see configs/sweep.yaml.")],
    out: Annotated[Path | None, Option(help="Its folder; by default sweeps/NAME.")] = None,
    workers: Annotated[
        int | None, Option(min=1, help="Local processes; by default one for each core.")
    ] = None,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on a Ray cluster: HOST:PORT, or auto.")
    ] = None,
    markdown: Markdown = None,
    latex: Latex = None,
    plugin: Plugins = None,
) -> None:
    """Run scenarios by controllers or training settings by seeds. A rerun does what is missing."""
    check_outputs(markdown, latex)
    done = trafficgym.sweep(config, out=out, ray=ray, workers=workers, plugins=plugin or ())
    print(f"{done}\n\nRan {done.jobs_run} jobs. Every result is in {done.folder / 'results.csv'}")
    check_outputs(markdown, latex, kept=[done.folder / "results.csv"])
    _write_tables(done, markdown, latex)
