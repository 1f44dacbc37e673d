"""Prints the lowest version of each dependency that pyproject.toml allows, for pip."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in map(Requirement, project["dependencies"]):
    (floor,) = (bound.version for bound in requirement.specifier if bound.operator == ">=")
    if requirement.name != "torch":  # its older releases come with gigabytes of CUDA
        print(f"{requirement.name}=={floor}")
