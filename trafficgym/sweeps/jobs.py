"""One piece of a sweep. It carries all that it needs, and brings back all that it made."""

import dataclasses
import functools
import pickle
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from trafficgym.evaluation.controllers import controller_of
from trafficgym.evaluation.policy import TrainedPolicy
from trafficgym.evaluation.results import Result
from trafficgym.evaluation.run import play
from trafficgym.plugins import load_plugin
from trafficgym.scenario.digest import digest
from trafficgym.scenario.scenario import Scenario
from trafficgym.sweeps.code import Versions, version_of

Files = dict[str, bytes]  # by relative path


class Job(NamedTuple):
    """To play one controller on some seeds, having trained it first if need be."""

    versions: Versions
    scenario: str  # the digest of its name and content
    name: str
    seeds: tuple[int, ...]
    options: dict[str, Any]
    plugins: Files
    run: Files | None = None  # of a controller that is already trained
    training: dict[str, Any] | None = None
    scripts: tuple[str, ...] = ()  # digests of the files that registered the names it uses

    @property
    def key(self) -> str:
        """The same for the same work, whatever sweep it is part of."""
        return digest(self)


class Outcome(NamedTuple):
    results: list[Result]
    run: Files  # that it trained


def write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@functools.lru_cache(maxsize=2)
def _unpacked(packed: bytes) -> Scenario:
    """Kept, with its compiled map, for the next job. The bytes come from the driver, not a file."""
    return pickle.loads(packed)


_version_here = functools.cache(version_of)  # a worker keeps the code that it has imported


def run_job(job: Job, packed: bytes) -> Outcome:
    scenario, made = _unpacked(packed), {}
    with tempfile.TemporaryDirectory() as scratch:
        plugins, folder = Path(scratch, "plugins"), Path(scratch, "run")
        write_files(plugins, job.plugins)
        for name in job.plugins:
            load_plugin(plugins / name)
        for module, version in job.versions.items():
            if _version_here(module) not in (version, ""):  # a missing one fails if it is needed
                raise ValueError(f"this worker has another version of {module} than the driver")
        write_files(folder, job.run or {})
        if job.training:
            from trafficgym.learn.config import Config
            from trafficgym.learn.training import train

            train(msgspec.convert(job.training, Config), scenario=scenario, out=folder, quiet=True)
            paths = filter(Path.is_file, folder.rglob("*"))
            made = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        each = TrainedPolicy(folder, job.name) if folder.exists() else controller_of(job.name)
        results = play(each, scenario, job.seeds, job.options)
        return Outcome([dataclasses.replace(r, controller=job.name) for r in results], made)
