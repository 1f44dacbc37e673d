"""Outputs that replace no input, and that are written whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path

from trafficgym.scenario.errors import ScenarioError


def _is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/stdout, is written to and never replaced."""
    is_device = path.parent in (Path("/dev"), Path("/dev/fd"))
    return path.exists() and not path.is_dir() and (is_device or not path.is_file())


def _is_same(path: Path, other: str | Path) -> bool:
    return path.is_file() and os.path.isfile(other) and path.samefile(other)


def _target(path: Path) -> Path:
    """The file behind any links, if it may be replaced."""
    if path.is_dir():
        raise OSError(f"cannot write {path}: it is a folder")
    if path.exists() and not os.access(path, os.W_OK):
        raise OSError(f"cannot write {path}: it is read-only")
    return Path(os.path.realpath(path))


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise type(error)(f"cannot write {path}: {error.strerror or error}") from None


def check_writable(outputs: Sequence[Path], inputs: Iterable[str | Path] = ()) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or each other."""
    targets = {path: _target(path) for path in outputs if not _is_stream(path)}
    for first, second in combinations((path for path in outputs if path in targets), 2):
        shorter, longer = sorted((targets[first], targets[second]))
        if longer.is_relative_to(shorter) or _is_same(shorter, longer):
            raise ScenarioError(f"{first} and {second}: one output would overwrite the other")
    for file in inputs:
        for path in (path for path, target in targets.items() if _is_same(target, file)):
            raise ScenarioError(f"{path}: it would overwrite the input {file}; choose another name")
    for path, target in targets.items():
        with _naming(path):
            folder = next(parent for parent in target.parents if parent.exists())
            tempfile.TemporaryFile(dir=folder).close()


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Yields a draft of the same name, which takes the file's place if the block ends well. So an
    error or a kill leaves the old file or the new one, never a part."""
    if _is_stream(path):
        yield path
        return
    target = _target(path)
    with _naming(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".part", ".", target.parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
