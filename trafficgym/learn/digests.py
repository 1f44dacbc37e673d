"""A short hash, which tells whether some code is still what it was."""

from pathlib import Path

from trafficgym.scenario.digest import digest

PACKAGE = Path(__file__).parents[1]


def source_files(path: Path) -> list[Path]:
    """A module's file, or the modules of a package. Hidden files and folders are editors' own."""
    if not path.is_dir():
        return [path]
    found = (file for file in path.rglob("*.py") if file.is_file())
    return sorted(f for f in found if not any(p[0] == "." for p in f.relative_to(path).parts))


def code_digest(path: Path = PACKAGE) -> str:
    """Of a module or a package, wherever it lies and whatever its line ends."""
    files = source_files(path)
    return digest({f.relative_to(path).as_posix(): f.read_bytes().splitlines() for f in files})
