"""Keeps a command's outputs off whatever it reads, and off trained policies."""

import functools
import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from trafficgym.formats.files import write_whole
from trafficgym.formats.outputs import check_writable

_read: set[str] = set()


def _note_read(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        file, _, flags = arguments
        if not isinstance(file, int) and not flags & (os.O_WRONLY | os.O_RDWR):
            _read.add(os.fsdecode(file))


@functools.cache
def _add_hook() -> None:
    sys.addaudithook(_note_read)


def watch_inputs() -> None:
    """From now on, note each file that is read. Python's audit events also tell of the files that
    a plugin opens."""
    _add_hook()
    _read.clear()


def _run_files(folders: Iterable[Path]) -> Iterator[Path]:
    for folder in folders:
        if os.path.isdir(folder) and any(folder.glob("*.npz")):
            from trafficgym.learn import runs  # torch loads only when it is needed

            if (folder / runs.CONFIG).is_file():
                yield from (folder / name for name in runs.FILES)


def check_outputs(
    *outputs: Path | None, controllers: Iterable[str] | None = None, kept: Iterable[Path] = ()
) -> None:
    """To be called when the plugins and the scenario are loaded, and before the run."""
    paths = [path for path in outputs if path is not None]
    replaced = [Path(file) for file in map(os.path.realpath, paths) if os.path.isfile(file)]
    folders = [*map(Path, controllers or ()), *(file.parent for file in replaced)]
    specs = (getattr(module, "__spec__", None) for module in list(sys.modules.values()))
    modules = (spec.origin for spec in specs if spec and spec.origin)  # a .pyc may be all it read
    check_writable(paths, [*_read, *modules, *kept, *_run_files(folders)] if replaced else ())


def unused(name: str) -> Path:
    """A default name, with a number if it is taken."""
    path = Path(name)
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], numbered) if not os.path.lexists(each))


def write_text(path: Path, text: str) -> None:
    check_outputs(path)  # again, for what was read during the run
    write_whole(path, text.encode())
