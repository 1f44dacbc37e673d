"""One piece of a sweep. It carries all that it needs, and brings back all that it made."""

import dataclasses
import functools
import hashlib
import pickle
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from trafficgym.core.jit.cache import source_digest
from trafficgym.envs import step
from trafficgym.evaluation.contenders import Trained, contender
from trafficgym.evaluation.results import Result
from trafficgym.evaluation.run import play
from trafficgym.plugins import load_plugin
from trafficgym.scenario.scenario import Scenario

Files = dict[str, bytes]  # by relative path


class Job(NamedTuple):
    """To play one controller on some seeds, having trained it first if need be."""

    engine: str  # digests: of the simulator's source, and of the scenario
    scenario: str
    name: str
    seeds: tuple[int, ...]
    options: dict[str, Any]
    plugins: Files
    run: Files | None = None  # of a controller that is already trained
    training: dict[str, Any] | None = None

    @property
    def key(self) -> str:
        """The same for the same work, whatever sweep it is part of."""
        return digest(self)


class Outcome(NamedTuple):
    results: list[Result]
    run: Files  # that it trained


def digest(value: Any) -> str:
    def plain(array: Any) -> Any:
        return array.shape, array.tobytes()

    encoded = msgspec.msgpack.encode(value, enc_hook=plain, order="deterministic")
    return hashlib.sha256(encoded).hexdigest()[:20]


@functools.cache
def engine_digest() -> str:
    return source_digest(Path(step.__file__))


def write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@functools.lru_cache(maxsize=2)
def _unpacked(packed: bytes) -> Scenario:
    """Kept, with its compiled map, for the next job. The bytes come from the driver, not a file."""
    return pickle.loads(packed)


def run_job(job: Job, packed: bytes) -> Outcome:
    if job.engine != engine_digest():
        raise ValueError("this worker has another version of trafficgym than the driver")
    scenario, made = _unpacked(packed), {}
    with tempfile.TemporaryDirectory() as scratch:
        plugins, folder = Path(scratch, "plugins"), Path(scratch, "run")
        write_files(plugins, job.plugins)
        for name in job.plugins:
            load_plugin(plugins / name)
        write_files(folder, job.run or {})
        if job.training:
            from trafficgym.learn.config import Config
            from trafficgym.learn.training import train

            train(msgspec.convert(job.training, Config), scenario=scenario, out=folder, quiet=True)
            paths = filter(Path.is_file, folder.rglob("*"))
            made = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        each = Trained(folder, job.name) if folder.exists() else contender(job.name)
        results = play(each, scenario, job.seeds, job.options)
        return Outcome([dataclasses.replace(r, controller=job.name) for r in results], made)
