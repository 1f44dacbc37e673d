"""A run's folder. Everything in it is YAML, CSV or plain arrays: loading unpickles nothing."""

import csv
import io
import itertools
import json
import zipfile
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
import yaml
from stable_baselines3.common.base_class import BaseAlgorithm

from trafficgym.formats.files import write_whole
from trafficgym.learn.config import Config, read_config

CONFIG, WEIGHTS, CHECKPOINT, CURVE = "config.yaml", "weights.npz", "checkpoint.npz", "curve.csv"
PRETRAINED = Path(__file__).parent / "pretrained"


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
    except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path}: cannot be read as plain arrays ({error})") from None


def _load_weights(model: BaseAlgorithm, arrays: dict[str, Any], source: Path) -> None:
    try:
        model.policy.load_state_dict(
            {name: torch.from_numpy(array) for name, array in arrays.items()}
        )
    except (RuntimeError, TypeError):
        raise ValueError(
            f"{source}: these weights were trained for other junctions, and do not fit"
        ) from None


class Run:
    def __init__(self, folder: Path) -> None:
        if not (folder / CONFIG).is_file():
            raise ValueError(f"{folder}: not a training run, for it has no {CONFIG}")
        self.folder, self.config = folder, read_config(folder / CONFIG)

    @classmethod
    def create(cls, config: Config, folder: Path | None, name: str) -> "Run":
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
            return cls(candidate)
        raise ValueError(
            f"{folder}: is not empty; choose another --out, or continue it with --resume"
        )

    def extend(self, config: Config) -> None:
        """Take a new budget. Nothing else may change within a run."""
        mine, theirs = (msgspec.structs.asdict(each) for each in (self.config.resolved(), config))
        if changed := [
            key for key in mine if mine[key] != theirs[key] and key not in ("minutes", "steps")
        ]:
            raise ValueError(f"{self.folder}: a resumed run cannot change its {', '.join(changed)}")
        write_whole(self.folder / CONFIG, _as_yaml(config))
        self.config = config

    def save_weights(self, model: BaseAlgorithm) -> None:
        _write_arrays(
            self.folder / WEIGHTS, {k: v.numpy() for k, v in model.policy.state_dict().items()}
        )

    def load_weights(self, model: BaseAlgorithm) -> None:
        if not (self.folder / WEIGHTS).is_file():
            raise ValueError(
                f"{self.folder}: has no {WEIGHTS} yet; continue it with train --resume"
            )
        _load_weights(model, _read_arrays(self.folder / WEIGHTS), self.folder)

    def save_checkpoint(self, model: BaseAlgorithm, progress: dict[str, Any]) -> None:
        arrays: dict[str, Any] = {"progress": json.dumps(progress)}
        arrays |= {
            f"policy/{name}": value.numpy() for name, value in model.policy.state_dict().items()
        }
        for index, state in model.policy.optimizer.state_dict()["state"].items():
            arrays |= {
                f"optimizer/{index}/{name}": np.asarray(value) for name, value in state.items()
            }
        _write_arrays(self.folder / CHECKPOINT, arrays)
        if progress["curve"]:
            text = io.StringIO()
            writer = csv.DictWriter(text, list(progress["curve"][0]))
            writer.writeheader()
            writer.writerows(progress["curve"])
            write_whole(self.folder / CURVE, text.getvalue().encode())

    def load_checkpoint(self, model: BaseAlgorithm) -> dict[str, Any]:
        """Returns the progress that was saved with it; nothing if there is no checkpoint yet."""
        if not (self.folder / CHECKPOINT).is_file():
            return {}
        arrays = _read_arrays(self.folder / CHECKPOINT)
        weights, optimizer = {}, model.policy.optimizer.state_dict()
        for key, array in arrays.items():
            part, _, name = key.partition("/")
            if part == "policy":
                weights[name] = array
            elif part == "optimizer":
                index, _, name = name.partition("/")
                optimizer["state"].setdefault(int(index), {})[name] = torch.from_numpy(array)
        _load_weights(model, weights, self.folder)
        model.policy.optimizer.load_state_dict(optimizer)
        return json.loads(arrays["progress"].item())

    def curve(self) -> list[dict[str, float]]:
        if not (self.folder / CURVE).is_file():
            return []
        with (self.folder / CURVE).open(newline="", encoding="utf-8") as file:
            return [
                {key: float(value) for key, value in row.items()} for row in csv.DictReader(file)
            ]
