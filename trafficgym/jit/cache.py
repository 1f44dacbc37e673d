"""A compile cache that is keyed on every source file an entry can reach.

Numba's own key covers only the entry's file, so it would keep serving a helper's old code.
"""

import contextlib
import functools
import hashlib
import pickle
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import config
from numba.core import caching

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from trafficgym\.([\w.]+) import (\([^)]*|.*)", re.MULTILINE)


@functools.cache
def _read(path: Path) -> tuple[str, list[Path]]:
    text = path.read_text(encoding="utf-8")
    candidates = []
    for source, names in _IMPORT.findall(text):
        module = _PACKAGE.joinpath(*source.split("."))
        inside = ["__init__", *re.findall(r"\w+", names)] if module.is_dir() else []
        candidates += [module.with_suffix(".py"), *(module / f"{name}.py" for name in inside)]
    return text, [file for file in candidates if file.is_file()]


def source_digest(path: Path) -> str:
    """A hash of a file and of all that it imports from this package, however indirectly."""
    files = [path]
    for file in files:
        files.extend(found for found in _read(file)[1] if found not in files)
    text = "".join(_read(file)[0] for file in files)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class _CheckedFiles(caching.IndexDataCacheFile):
    """Each file begins with a checksum, and one that fails it counts as missing. Numba would
    unpickle a damaged file, and run the machine code in it."""

    def _checksum(self, content: bytes) -> bytes:
        return hashlib.sha256(self._version.encode() + content).digest()

    def _load_data(self, name: str) -> Any:
        with contextlib.suppress(OSError), open(self._data_path(name), "rb") as file:
            checksum, content = file.read(hashlib.sha256().digest_size), file.read()
            if checksum == self._checksum(content):
                return pickle.loads(content)
        return None

    def _save_data(self, name: str, data: Any) -> None:
        content = self._dump(data)
        with self._open_for_write(self._data_path(name)) as file:
            file.write(self._checksum(content) + content)

    def _load_index(self) -> Any:
        return self._load_data(self._index_name) or {}

    def _save_index(self, overloads: Any) -> None:
        self._save_data(self._index_name, overloads)


class _SourceCache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any], on_miss: Callable[[], None]) -> None:
        super().__init__(function)
        self._on_miss = on_miss
        self._family = f"{function.__module__}.{function.__name__}-"
        self._current = self._family + source_digest(Path(function.__code__.co_filename))
        python = self._impl.filename_base.rpartition(".")[2]
        name = f"{self._current}-{'checked-' if config.BOUNDSCHECK else ''}{python}"
        self._cache_file = _CheckedFiles(self._cache_path, name, source_stamp=None)

    def load_overload(self, signature: Any, context: Any) -> Any:
        found = super().load_overload(signature, context)
        if found is None:
            self._on_miss()
        return found

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs the next start time, nothing more
            for file in Path(self._cache_path).glob(f"{self._family}*"):
                if not file.name.startswith(self._current):
                    file.unlink(missing_ok=True)
            super().save_overload(signature, result)


def source_cache(function: Callable[..., Any], on_miss: Callable[[], None]) -> Any:
    try:
        return _SourceCache(function, on_miss)
    except RuntimeError:  # no folder is writable
        on_miss()
        return caching.NullCache()
