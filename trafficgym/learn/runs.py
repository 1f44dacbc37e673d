"""A run's folder. Everything in it is YAML, CSV or plain arrays: loading unpickles nothing."""

import contextlib
import csv
import io
import itertools
import json
import warnings
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import torch
import yaml
from msgspec import Meta, Struct
from stable_baselines3.common.base_class import BaseAlgorithm

from trafficgym.formats.files import read_json, read_yaml, reading, write_whole
from trafficgym.formats.tables import csv_of_rows
from trafficgym.learn.config import Config, read_config
from trafficgym.learn.ppo import PPOSettings
from trafficgym.learn.scenarios import VERSION, Origin, Origins, full_name
from trafficgym.plugins import AGENTS

CONFIG, WEIGHTS, CHECKPOINT, CURVE = "config.yaml", "weights.npz", "checkpoint.npz", "curve.csv"
SCENARIOS = "scenarios.json"
FILES = (CONFIG, WEIGHTS, CHECKPOINT, CURVE, SCENARIOS)
PRETRAINED = Path(__file__).parent / "pretrained"
# Files may move; `Origins` checks that they hold the same.
MAY_CHANGE = ("minutes", "steps", "threads", "device", "scenario", "demand_files")
_ALWAYS_WRITTEN = {"version", "scenario", "agent", "minutes", "steps", "threads", "env", "settings"}
Curve = list[dict[str, float]]


class Checkpoint(Struct):
    """How far a run has come. It is saved with the latest policy and optimiser."""

    steps: Annotated[int, Meta(ge=0)] = 0
    seconds: float = 0.0
    curve: list[dict[str, int | float]] = []
    reward_sizes: list[float] = []
    decisions: int = 0


def _as_yaml(config: Config) -> bytes:
    text = json.dumps(msgspec.to_builtins(config))
    return yaml.safe_dump(
        json.loads(text, parse_constant=lambda _: "inf"), sort_keys=False
    ).encode()


def _write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    write_whole(path, buffer.getvalue())


def _read_arrays(path: Path) -> dict[str, Any]:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
    except Exception as error:  # zipfile and NumPy raise a dozen kinds for a damaged file
        raise ValueError(f"{path}: cannot be read as plain arrays ({error})") from None


def _weights_of(model: BaseAlgorithm) -> dict[str, Any]:
    weights = {name: value.numpy(force=True) for name, value in model.policy.state_dict().items()}
    if any(np.isnan(array).any() for array in weights.values()):
        raise ValueError("training has diverged: the weights are NaN, and are not saved")
    return weights


def _load_weights(model: BaseAlgorithm, arrays: dict[str, Any], source: Path) -> None:
    try:
        model.policy.load_state_dict(
            {name: torch.from_numpy(array) for name, array in arrays.items()}
        )
    except (RuntimeError, TypeError):
        raise ValueError(
            f"{source}: these weights were trained for other junctions, and do not fit"
        ) from None


def _flat(config: Config) -> dict[str, Any]:
    keys = msgspec.to_builtins(config.resolved())
    groups = {group: keys.pop(group) for group in ("env", "settings")}
    return keys | {f"{g}.{key}": value for g in groups for key, value in groups[g].items()}


class Run:
    def __init__(self, folder: Path) -> None:
        if not (folder / CONFIG).is_file():
            raise ValueError(f"{folder}: not a training run, for it has no {CONFIG}")
        self.folder, self.config = folder, read_config(folder / CONFIG)
        if missing := _ALWAYS_WRITTEN - read_yaml(folder / CONFIG, dict[str, Any]).keys():
            raise ValueError(
                f"{folder}: not a training run, or a damaged one, for its {CONFIG} lacks "
                f"{', '.join(sorted(missing))}"
            )
        if self.config.version == 1:  # it was trained when clearance steps were actions
            self.config = self.config.changed(version=2, env={"clearance_actions": True})
        kind = AGENTS.get(self.config.agent)
        if kind and issubclass(kind.settings_type, PPOSettings):
            settings = {"prior": 0.0} | self.config.settings  # one that names none had none
            self.config = self.config.changed(settings=settings)

    @classmethod
    def create(cls, config: Config, origins: Origins, folder: Path | None, name: str) -> "Run":
        """In a folder that is new or empty; by default the first free `runs/NAME-N`."""
        names = (
            (Path("runs", f"{name}-{n}") for n in itertools.count(1))
            if folder is None
            else [folder]
        )
        for candidate in names:
            if candidate.exists() and (candidate.is_file() or any(candidate.iterdir())):
                continue
            candidate.mkdir(parents=True, exist_ok=True)
            try:
                with (candidate / CONFIG).open("xb") as file:  # the claim on it
                    file.write(_as_yaml(config))
            except FileExistsError:
                continue
            write_whole(candidate / SCENARIOS, msgspec.json.encode(origins))
            return cls(candidate)
        raise ValueError(
            f"{folder}: is not empty; choose another --out, or continue it with --resume"
        )

    def origins(self) -> Origins:
        """The config says where the scenarios are, so a user may correct a path in it."""
        names, path = list(map(full_name, self.config.scenarios)), self.folder / SCENARIOS
        if not path.is_file():
            return Origins(VERSION, None, [Origin(name) for name in names])
        origins = read_json(path, Origins)
        if len(names) != len(origins.scenarios):
            raise ValueError(f"{path}: has other scenarios than {CONFIG}")
        for origin, name in zip(origins.scenarios, names, strict=True):
            origin.name = name if origin.can_load else origin.name
        return origins

    def check(self, config: Config) -> None:
        """Raises unless the config is this run's experiment."""
        mine, theirs = _flat(self.config), _flat(config)
        if changed := [k for k in mine if mine[k] != theirs.get(k) and k not in MAY_CHANGE]:
            raise ValueError(f"{self.folder}: a resumed run cannot change its {', '.join(changed)}")

    def extend(self, config: Config, origins: Origins) -> None:
        write_whole(self.folder / SCENARIOS, msgspec.json.encode(origins))
        write_whole(self.folder / CONFIG, _as_yaml(config))
        self.config = config

    @property
    def has_weights(self) -> bool:
        return (self.folder / WEIGHTS).is_file()

    def save_weights(self, model: BaseAlgorithm) -> None:
        _write_arrays(self.folder / WEIGHTS, _weights_of(model))

    def load_weights(self, model: BaseAlgorithm) -> None:
        if not self.has_weights:
            raise ValueError(
                f"{self.folder}: has no {WEIGHTS} yet; continue it with train --resume"
            )
        _load_weights(model, _read_arrays(self.folder / WEIGHTS), self.folder)

    def save_checkpoint(self, model: BaseAlgorithm, checkpoint: Checkpoint) -> None:
        arrays: dict[str, Any] = {"progress": msgspec.json.encode(checkpoint).decode()}
        arrays |= {f"policy/{name}": array for name, array in _weights_of(model).items()}
        for index, state in model.policy.optimizer.state_dict()["state"].items():
            for name, value in state.items():
                arrays[f"optimizer/{index}/{name}"] = torch.as_tensor(value).numpy(force=True)
        _write_arrays(self.folder / CHECKPOINT, arrays)
        self.save_curve(checkpoint.curve)

    def load_checkpoint(self, model: BaseAlgorithm) -> Checkpoint:
        """Without one, the model takes the kept weights, and the curve says how far the run is."""
        path = self.folder / CHECKPOINT
        if self.has_weights:  # damaged ones are found here, before anything is written
            self.load_weights(model)
        if path.is_file():
            try:
                return _load_checkpoint(model, path)
            except ValueError as error:
                raise ValueError(f"{error}; remove {CHECKPOINT} to go on from {WEIGHTS}") from None
        curve = self.curve()
        if not self.has_weights and not curve:
            return Checkpoint()
        if not self.has_weights:
            raise ValueError(f"{self.folder}: has lost both {CHECKPOINT} and {WEIGHTS}")
        warnings.warn(f"{path} is missing, so training goes on from {WEIGHTS}", stacklevel=1)
        last = curve[-1] if curve else {"steps": 0, "seconds": 0.0}
        return Checkpoint(int(last["steps"]), last["seconds"], curve)

    def save_curve(self, curve: Curve) -> None:
        with contextlib.suppress(ValueError):  # a damaged one is written anew
            if curve == self.curve():
                return
        if curve:
            names = dict.fromkeys(name for row in curve for name in row)
            rows = [{name: row.get(name) for name in names} for row in curve]
            write_whole(self.folder / CURVE, csv_of_rows(rows).encode())

    def curve(self) -> Curve:
        """A row lacks the figures that were not yet measured when it was written."""
        path = self.folder / CURVE
        if not path.is_file():
            return []
        with reading(path), path.open(newline="", encoding="utf-8-sig") as file:
            rows = [{k: v for k, v in row.items() if v != ""} for row in csv.DictReader(file)]
            if not all(row.keys() >= {"steps", "seconds", "score"} for row in rows):
                raise ValueError("expected steps, seconds and score in every row")
            return msgspec.convert(rows, list[dict[str, int | float]], strict=False)


def _load_checkpoint(model: BaseAlgorithm, path: Path) -> Checkpoint:
    arrays = _read_arrays(path)
    weights, optimizer = {}, model.policy.optimizer.state_dict()
    with reading(path):
        if "progress" not in arrays:
            raise ValueError("it is not a checkpoint")
        checkpoint = msgspec.json.decode(str(arrays["progress"]), type=Checkpoint)
        for key, array in arrays.items():
            part, _, name = key.partition("/")
            if part == "policy":
                weights[name] = array
            elif part == "optimizer":
                index, _, name = name.partition("/")
                optimizer["state"].setdefault(int(index), {})[name] = torch.from_numpy(array)
    _load_weights(model, weights, path)
    model.policy.optimizer.load_state_dict(optimizer)
    return checkpoint
