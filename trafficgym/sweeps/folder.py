"""A sweep's folder. Nothing in it that took work to make is ever replaced."""

import itertools
import re
import shutil
import warnings
from collections import Counter
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from trafficgym.evaluation.results import Result
from trafficgym.formats.files import read_json, write_whole
from trafficgym.learn.runs import WEIGHTS
from trafficgym.scenario.digest import digest
from trafficgym.sweeps.jobs import Files, Job, Outcome, write_files

VERSION = 1


class Stored(Struct, omit_defaults=True):
    version: Annotated[int, Meta(le=VERSION)]
    results: list[Result]
    run: str = ""  # the name under runs/ of the run that it trained
    weights: str = ""  # their digest


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self.table = path, path / "results.csv"
        if self.table.exists() and not (path / "jobs").is_dir():
            raise ValueError(f"{self.table}: exists, and is not a sweep's; choose another --out")
        (path / "jobs").mkdir(parents=True, exist_ok=True)

    def _file(self, job: Job) -> Path:
        return self.path / "jobs" / f"{job.key}.json"

    def run(self, name: str) -> Path:
        return self.path / "runs" / name

    def read(self, job: Job) -> Stored | None:
        """None if the job has yet to run, or must run again."""
        if not (file := self._file(job)).exists():
            return None
        try:
            stored = read_json(file, Stored)
            if [(r.controller, r.seed) for r in stored.results] != [
                (job.name, s) for s in job.seeds
            ]:
                raise ValueError(f"{file}: holds the results of another job")
            if job.training and _weights_digest(self.run(stored.run)) != stored.weights:
                raise ValueError(f"{self.run(stored.run)}: its weights are gone or have changed")
        except ValueError as error:
            warnings.warn(f"{error}; the job runs again", stacklevel=1)
            return None
        return stored

    def store(self, job: Job, outcome: Outcome) -> Stored:
        """The result comes last and whole, so a job that has one is complete."""
        stored = Stored(VERSION, outcome.results)
        if job.training:
            source = Path(job.training["scenario"][0]).name
            label = re.sub(r"[^\w.=-]+", "-", f"{source}-{job.name}")[:100]
            run = _store_run(self.run(f"{label}-{job.key[:8]}"), outcome.run)
            stored.run, stored.weights = run.name, _weights_digest(run)
        write_whole(self._file(job), msgspec.json.encode(stored))
        return stored

    def write_table(self, content: bytes) -> None:
        """An earlier table is kept, unless the new one has all its rows."""
        earlier = self.table.read_bytes() if self.table.exists() else b""
        if Counter(earlier.splitlines()) - Counter(content.splitlines()):
            names = (self.path / f"results-{n}.csv" for n in itertools.count(1))
            kept = next(name for name in names if not name.exists())
            write_whole(kept, earlier)
            warnings.warn(f"the earlier results differ, and are now in {kept}", stacklevel=1)
        write_whole(self.table, content)


def _weights_digest(run: Path) -> str:
    file = run / WEIGHTS
    return digest(file.read_bytes()) if file.is_file() else ""


def _store_run(first: Path, files: Files) -> Path:
    names = (first.with_name(f"{first.name}-{n}") for n in itertools.count(2))
    run = next(name for name in itertools.chain([first], names) if not name.exists())
    draft = run.with_name(f".{run.name}.part")
    shutil.rmtree(draft, ignore_errors=True)
    write_files(draft, files)
    return draft.rename(run)
