"""The public benchmarks by name: downloaded on first use from pinned commits, with checksums."""

import functools
import os
import sys
from pathlib import Path

from msgspec import Struct

from trafficgym.formats.files import read_json
from trafficgym.scenario.errors import ScenarioError

HOST = "https://raw.githubusercontent.com"


class _File(Struct):
    name: str
    remote: str
    sha256: str


class Dataset(Struct):
    folder: str
    source: str  # owner/repository/commit/path
    terms: str
    files: list[_File]

    @property
    def credit(self) -> str:
        return f"from github.com/{'/'.join(self.source.split('/')[:2])}. {self.terms}."


@functools.cache
def datasets() -> dict[str, Dataset]:
    """By short name, and by the name of the set's folder."""
    listed = read_json(Path(__file__).with_suffix(".json"), dict[str, Dataset])
    return listed | {Path(dataset.folder).name: dataset for dataset in listed.values()}


def fetch(name: str, may_download: bool = True) -> Path:
    """The set's folder: in `TRAFFICGYM_DATA` if it is there, and otherwise in the user's cache."""
    dataset = datasets()[name]
    if given := os.environ.get("TRAFFICGYM_DATA"):
        folder = Path(given, dataset.folder)
        if all((folder / file.name).is_file() for file in dataset.files):
            return folder
    import pooch

    folder = Path(
        os.environ.get("TRAFFICGYM_CACHE") or pooch.os_cache("trafficgym"), dataset.folder
    )
    needed = [
        file
        for file in dataset.files
        if not (path := folder / file.name).is_file() or pooch.file_hash(path) != file.sha256
    ]
    if needed and not may_download:
        raise ScenarioError(
            f"{name} is not downloaded yet, or is damaged; `trafficgym check {name}` fetches it"
        )
    if needed:
        print(f"Downloading {name} into {folder}, {dataset.credit}", file=sys.stderr)
    for file in needed:
        url = f"{HOST}/{dataset.source}/{file.remote}"
        try:
            pooch.retrieve(url, f"sha256:{file.sha256}", file.name, folder)
        except (OSError, ValueError) as error:
            raise ScenarioError(
                f"{name}: cannot download {url} ({error}); with a copy of it at "
                f"{dataset.folder}/{file.name} under TRAFFICGYM_DATA, nothing is downloaded"
            ) from None
    return folder
