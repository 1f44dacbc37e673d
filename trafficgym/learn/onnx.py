"""Writes a run's policy as an ONNX model that describes its own inputs and outputs."""

import contextlib
import io
import json
import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from torch.distributions import Distribution

from trafficgym.envs.options import Options
from trafficgym.extras import require
from trafficgym.formats.files import write_whole
from trafficgym.formats.outputs import check_writable
from trafficgym.formats.source import File, Source, load
from trafficgym.learn.acting import Actor, torch_threads
from trafficgym.learn.runs import FILES, PRETRAINED, Run
from trafficgym.scenario.scenario import Scenario

VERSION, KEY = 1, "trafficgym"  # of the description, and its key among the model's metadata
INPUT, OUTPUT = "observations", "actions"
CHECKED = 60  # decisions on which ONNX Runtime must agree before the file is written
TIES = 0.01  # the share of them in which rounding may settle a near tie the other way
_MEANINGS = {
    "phase": "the index of the green to show next, among the signal's `greens`",
    "advance": "0 keeps the green, and 1 moves on to the next",
    "duration": "the index of a green times len(durations), plus the index of its duration",
    "continuous": "the length of the coming green: -1 to 1 span `seconds`, and more is clipped",
}


class _Greedy(torch.nn.Module):
    def __init__(self, policy: Any) -> None:
        super().__init__()
        self.policy = policy

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.policy._predict(observations, True)


def _scenarios(run: Run, given: Source | Sequence[Source] | None) -> list[Scenario]:
    if isinstance(given, list | tuple) and given:
        return list(map(load, given))
    if isinstance(given, str | os.PathLike | Scenario):
        return [load(given)]
    if run.folder == PRETRAINED:
        return [load()]
    return list(map(run.config.load, run.origins().sources()))


def _signals(actor: Actor) -> Iterator[dict[str, Any]]:
    for e, definition in enumerate(actor.batch.definitions):
        scenario, views = definition.compiled.scenario, definition.compiled.signals
        for view, (_, labels, at) in zip(definition.views, actor.batch.spaces(e), strict=True):
            yield {
                "scenario": scenario.name,
                "id": view.id,
                "lanes": view.lanes,
                "greens": view.greens,
                "neighbours": [views[other].id for other in view.neighbours],
                "labels": labels,
                "scales": None if actor.batch.observe else definition.layout.scales[at],
            }


def _words_on(wrapper: object) -> str:
    return " ".join([f"{type(wrapper).__name__}:", *(wrapper.__doc__ or "").split()])


def _description(run: Run, actor: Actor) -> dict[str, Any]:
    options: Options = actor.batch.options
    shape, space = actor.batch.shape, actor.batch.spaces()[0][0]
    env = run.config.options(training=False)
    env |= {"padding": (shape.lanes, shape.phases)} if shape else {}
    seen, wrapper = actor.model.observation_space, actor.wrapped
    return {
        "version": VERSION,
        "agent": run.config.agent,
        "env": env,
        "input": {
            "name": INPUT,
            "shape": [None, *(seen.shape or ())],
            "layout": shape and shape._asdict(),
            "low": space.low.tolist(),
            "high": space.high.tolist(),
            "wrapper": None if wrapper is actor.env else _words_on(wrapper),
        },
        "output": {
            "name": OUTPUT,
            "meaning": _MEANINGS[options.action],
            "decision": options.rules.decision,
            **({"durations": options.durations} if options.action == "duration" else {}),
            **({"seconds": options.green_range} if options.action == "continuous" else {}),
        },
        "signals": list(_signals(actor)),
    }


def _as_json(values: dict[str, Any]) -> str:
    """JSON has no word for infinity, but a number that overflows is read as that."""

    def overflowing(word: str) -> msgspec.Raw:
        return msgspec.Raw(word.replace("Infinity", "1e999"))

    text = json.dumps(msgspec.to_builtins(values, enc_hook=float))
    return msgspec.json.encode(json.loads(text, parse_constant=overflowing)).decode()


@contextlib.contextmanager
def _exporting() -> Iterator[None]:
    """The exporter reports on its own internals, and cannot follow a distribution's checks."""
    silenced, validates = logging.root.manager.disable, Distribution._validate_args
    logging.disable(logging.WARNING)
    Distribution.set_default_validate_args(False)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(silenced)
        Distribution.set_default_validate_args(validates)


def _converted(network: _Greedy, rows: NDArray[np.float32], agent: str) -> Any:
    example = torch.as_tensor(np.concatenate([rows[:2], rows[:1]]))  # one row would fix the size
    try:
        with _exporting():
            program: Any = torch.onnx.export(
                network,
                (example,),
                input_names=[INPUT],
                output_names=[OUTPUT],
                dynamic_shapes=({0: "batch"},),
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ValueError(f"the network of agent {agent!r} has no ONNX form: {cause}") from error
    model = program.model_proto
    for part in (*model.graph.node, *model.graph.value_info, model.graph):
        del part.metadata_props[:]  # stack traces, with the paths of this machine
    return model


def _check(content: bytes, network: _Greedy, rows: NDArray[np.float32], agent: str) -> None:
    runtime = require("onnxruntime", "onnx")
    session = runtime.InferenceSession(content, providers=["CPUExecutionProvider"])
    (theirs,) = session.run([OUTPUT], {INPUT: rows})
    with torch.no_grad():
        ours = network(torch.as_tensor(rows)).numpy()
    if theirs.shape != ours.shape or np.mean(~np.isclose(theirs, ours, atol=1e-4)) > TIES:
        raise ValueError(f"ONNX Runtime does not give the actions of agent {agent!r}")


def export_onnx(run: File, out: File, scenario: Source | Sequence[Source] | None = None) -> Path:
    """Write the greedy policy of a run's folder, or of "pretrained". Its input has room for every
    signal of `scenario`, which is by default the run's own, or else `intersection`."""
    for module in ("onnx", "onnxscript", "onnxruntime"):
        require(module, "onnx")
    saved, out = Run(PRETRAINED if run == "pretrained" else Path(run).expanduser()), Path(out)
    out, scenarios = out.expanduser(), _scenarios(saved, scenario)
    inputs = [file for each in scenarios for files in each.files.values() for file in files]
    check_writable([out], [*(saved.folder / name for name in FILES), *inputs])
    actor = Actor(saved.config, scenarios, len(scenarios))
    with contextlib.closing(actor.batch), torch_threads(1):
        saved.load_weights(actor.model)
        playing = zip(range(CHECKED), actor.play(range(len(scenarios))), strict=False)
        rows = np.concatenate([actor.observations for _ in playing])
        network = _Greedy(actor.model.policy).eval()
        model = _converted(network, rows, saved.config.agent)
        model.metadata_props.add(key=KEY, value=_as_json(_description(saved, actor)))
        _check(content := model.SerializeToString(), network, rows, saved.config.agent)
    write_whole(out, content)
    return out
