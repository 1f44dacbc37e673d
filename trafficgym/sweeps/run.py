"""Runs what a sweep's folder does not hold yet, and reports on all of it."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from rich.console import Console
from rich.progress import track

from trafficgym.core.threads import checked_count
from trafficgym.evaluation.results import Evaluation, Result
from trafficgym.formats.files import read_json, write_whole
from trafficgym.formats.source import File
from trafficgym.formats.tables import csv_of_rows
from trafficgym.plugins import load_plugin
from trafficgym.sweeps.config import Part, read_sweep
from trafficgym.sweeps.jobs import Job, Outcome, write_files
from trafficgym.sweeps.workers import on_processes, on_ray

VERSION = 1


class _Stored(Struct):
    version: Annotated[int, Meta(le=VERSION)]
    results: list[Result]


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
    paths = [Path(plugin) for plugin in plugins]
    for path in paths:
        load_plugin(path)
    sources = {f"{index}/{path.name}": path.read_bytes() for index, path in enumerate(paths)}
    parts = read_sweep(Path(config), sources)
    folder = Path("sweeps", Path(config).stem) if out is None else Path(out)
    (folder / "jobs").mkdir(parents=True, exist_ok=True)
    jobs = {job.key: job for part in parts for job in part.jobs}
    missing = [job for job in jobs.values() if not _result_file(folder, job).exists()]
    if missing:
        _run(folder, parts, missing, ray, workers, quiet)
    runs = {(p.name, j.name): _run_folder(folder, j) for p in parts for j in p.jobs if j.training}
    done = Sweep(folder, {p.name: _evaluation(folder, p) for p in parts}, runs, len(missing))
    write_whole(folder / "results.csv", csv_of_rows(done.rows()).encode())
    return done


def _run(
    folder: Path,
    parts: list[Part],
    jobs: list[Job],
    ray: str | None,
    workers: int | None,
    quiet: bool,
) -> None:
    by_digest = {part.jobs[0].scenario: part for part in parts}
    scenarios = {digest: part.packed for digest, part in by_digest.items()}
    jobs = sorted(jobs, key=lambda job: not job.training)  # the long ones first
    finished = on_ray(jobs, scenarios, ray) if ray else on_processes(jobs, scenarios, workers)
    failures, console = [], Console(stderr=True)
    for job, outcome in track(finished, "jobs", len(jobs), console=console, disable=quiet):
        if isinstance(outcome, Outcome):
            _store(folder, job, outcome)
        else:
            failures.append(f"{job.name} on {by_digest[job.scenario].name}: {outcome!r}")
    if failures:
        raise ValueError(
            f"{len(failures)} of {len(jobs)} jobs failed, first {failures[0]}. "
            f"The others are saved in {folder}, and will not run again"
        )


def _result_file(folder: Path, job: Job) -> Path:
    return folder / "jobs" / f"{job.key}.json"


def _run_folder(folder: Path, job: Job) -> Path:
    source = Path((job.training or {})["scenario"][0]).name
    label = re.sub(r"[^\w.=-]+", "-", f"{source}-{job.name}")[:100]
    return folder / "runs" / f"{label}-{job.key[:8]}"


def _store(folder: Path, job: Job, outcome: Outcome) -> None:
    """The result comes last and whole, so a job that has one is complete."""
    if outcome.run and not (run := _run_folder(folder, job)).exists():
        draft = run.with_name(f".{run.name}.part")
        shutil.rmtree(draft, ignore_errors=True)
        write_files(draft, outcome.run)
        draft.rename(run)
    write_whole(_result_file(folder, job), msgspec.json.encode(_Stored(VERSION, outcome.results)))


def _evaluation(folder: Path, part: Part) -> Evaluation:
    results = [
        r for job in part.jobs for r in read_json(_result_file(folder, job), _Stored).results
    ]
    return Evaluation(part.scenario, part.options, part.contenders, results)
