"""Runs what a sweep's folder does not hold yet, and reports on all of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import track

from trafficgym.core.parallel.workers import checked_count
from trafficgym.evaluation.results import Evaluation
from trafficgym.formats.source import File
from trafficgym.formats.tables import csv_of_rows, dataframe_of_rows
from trafficgym.learn.acting import checked_device
from trafficgym.sweeps.config import Part, read_sweep
from trafficgym.sweeps.folder import Folder, Stored
from trafficgym.sweeps.jobs import Job, Outcome
from trafficgym.sweeps.workers import on_processes, on_ray


@dataclass(frozen=True)
class Sweep:
    folder: Path
    evaluations: dict[str, Evaluation]  # by scenario
    runs: dict[tuple[str, str], Path]  # those that it trained, by scenario and name
    jobs_run: int  # this time

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"scenario": name} | row for name, e in self.evaluations.items() for row in e.rows()
        ]

    def to_dataframe(self) -> Any:
        return dataframe_of_rows(self.rows())

    def to_markdown(self) -> str:
        return "\n".join(each.to_markdown() for each in self.evaluations.values())

    def to_latex(self) -> str:
        return "\n".join(each.to_latex() for each in self.evaluations.values())

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.evaluations.values()))


def sweep(
    config: File,
    *,
    out: File | None = None,
    ray: str | None = None,
    workers: int | None = None,
    plugins: Sequence[File] = (),
    quiet: bool = False,
) -> Sweep:
    """`ray` is a cluster's address; without one, `workers` local processes do the jobs."""
    if workers is not None and ray is not None:
        raise ValueError("workers is for local processes; a Ray cluster uses all its cores")
    workers = None if workers is None else checked_count("workers", workers)
    parts = read_sweep(Path(config), [Path(plugin) for plugin in plugins])
    jobs = {job.key: job for part in parts for job in part.jobs}
    for device in {job.training["device"] for job in jobs.values() if job.training}:
        if ray and device != "cpu":
            raise ValueError(f"device is {device!r}, but on Ray each job has one core and no GPU")
        checked_device(device)
    folder = Folder(Path("sweeps", Path(config).stem) if out is None else Path(out))
    stored = {key: found for key, job in jobs.items() if (found := folder.read(job))}
    if missing := [job for key, job in jobs.items() if key not in stored]:
        stored |= _run(folder, parts, missing, ray, workers, quiet)
    evaluations, runs = {}, dict[tuple[str, str], Path]()
    for part in parts:
        found_here = [(job, stored[job.key]) for job in part.jobs]
        results = [result for _, each in found_here for result in each.results]
        evaluations[part.name] = Evaluation(part.scenario, part.options, part.controllers, results)
        runs |= {(part.name, j.name): folder.run(each.run) for j, each in found_here if j.training}
    done = Sweep(folder.path, evaluations, runs, len(missing))
    folder.write_table(csv_of_rows(done.rows()).encode())
    return done


def _run(
    folder: Folder,
    parts: list[Part],
    jobs: list[Job],
    ray: str | None,
    workers: int | None,
    quiet: bool,
) -> dict[str, Stored]:
    by_digest = {part.jobs[0].scenario: part for part in parts}
    scenarios = {digest: part.packed for digest, part in by_digest.items()}
    jobs = sorted(jobs, key=lambda job: not job.training)  # the long ones first
    finished = on_ray(jobs, scenarios, ray) if ray else on_processes(jobs, scenarios, workers)
    stored, failures, console = {}, [], Console(stderr=True)
    for job, outcome in track(finished, "jobs", len(jobs), console=console, disable=quiet):
        if isinstance(outcome, Outcome):
            stored[job.key] = folder.store(job, outcome)
        else:
            failures.append(f"{job.name} on {by_digest[job.scenario].name}: {outcome!r}")
    if failures:
        raise ValueError(
            f"{len(failures)} of {len(jobs)} jobs failed, first {failures[0]}. "
            f"The others are saved in {folder.path}, and will not run again"
        )
    return stored
