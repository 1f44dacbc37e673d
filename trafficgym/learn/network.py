"""A network that scores each phase from the lanes that it serves.

No weight depends on the number of lanes or phases, so one set fits every junction.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from trafficgym.envs.spaces.layout import Shape
from trafficgym.envs.spaces.observations import CARS, MINUTES

MASKED = -1e8  # the score of a phase that is not allowed
# The prior is `max-queue`: what a vehicle counts for, by feature, and the factor on the green.
QUEUED = {"queue": 1.0, "moving": 0.6, "moving_50": 1.0, "moving_100": 0.5, "moving_150": 0.25}
RESISTANCE = 3.0


class Junction(NamedTuple):
    """A batch of shared-layout observations, taken apart."""

    lanes: Tensor  # (batch, lanes, features)
    phases: Tensor  # (batch, phases, features)
    signal: Tensor  # (batch, features)
    serves: Tensor  # (batch, phases, lanes)
    exists: Tensor  # (batch, lanes)
    is_target: Tensor  # (batch, phases)
    is_allowed: Tensor  # (batch, phases)

    @classmethod
    def of(cls, observations: Tensor, layout: Shape) -> "Junction":
        lanes, phases, signal, serves = layout.split(observations)
        target = phases[..., layout.phase_features.index("is_target")]
        return cls(lanes, phases, signal, serves, lanes[..., -1], target, phases[..., -1])

    def contested(self) -> Tensor:
        """`serves`, without the part of each lane that every phase lets through."""
        is_padding = self.serves.sum(2, keepdim=True) == 0
        return (self.serves - (self.serves + is_padding).amin(1, keepdim=True)).relu_()

    def is_stale(self, layout: Shape, seconds: float) -> Tensor:
        """(batch,): whether the green is that old, and someone has waited as long."""
        age = self.signal[:, layout.signal_names.index("age")]
        wait = self.lanes[..., layout.lane_features.index("longest_wait")].amax(1)
        return torch.minimum(age, wait) >= seconds * MINUTES

    def masked(self, scores: Tensor) -> Tensor:
        return scores.masked_fill(self.is_allowed == 0, MASKED)


class PhaseScorer(nn.Module):
    """With a `prior`, it learns a correction to a rule: a phase's odds begin as its queue, to that
    power. That needs the `default` or the `bands` observation."""

    queued: Tensor

    def __init__(self, layout: Shape, width: int = 16, prior: float = 0.0) -> None:
        super().__init__()
        self.layout = layout
        names = layout.lane_features
        near = "moving_50" if "moving_50" in names else "moving"
        self._columns = [
            names.index(name) for name in ("queue", near, "longest_wait") if name in names
        ]
        self.prior = prior if len(self._columns) == 3 else 0.0
        weights = QUEUED | {"moving": 0.0} if near == "moving_50" else QUEUED  # the same vehicles
        queued = [weights.get(name, 0.0) / CARS for name in names]
        self.register_buffer("queued", torch.tensor(queued), persistent=False)
        self.lane = nn.Linear(len(layout.lane_features), width, bias=False)  # `exists` is the bias
        self.context = nn.Sequential(
            nn.Linear(2 * width + layout.signal_features, 2 * width), nn.ReLU()
        )
        self.phase = nn.Linear(width + len(layout.phase_features), width, bias=False)
        self.shift = nn.Linear(2 * width, width)
        self.score = nn.Parameter(0.01 * torch.randn(width))
        self.value = nn.Sequential(
            nn.Linear(2 * width, 2 * width), nn.ReLU(), nn.Linear(2 * width, 1)
        )

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """Masked scores (batch, phases) and values (batch, 1)."""
        seen = Junction.of(observations, self.layout)
        features = seen.lanes.contiguous()
        lanes = self.lane(features).relu_()
        # One product pools the lanes of each phase, of the current phase and of the junction.
        serves = seen.contested()
        current = (seen.is_target.unsqueeze(2) * serves).sum(1, keepdim=True)
        pools = torch.cat([serves, current, 0.5 * seen.exists.unsqueeze(1)], 1)
        by_phase, overall = (pools @ lanes).split([self.layout.phases, 2], 1)
        context = self.context(torch.cat([overall.flatten(1), seen.signal], 1))
        phases = self.phase(torch.cat([by_phase, seen.phases], 2)) + self.shift(context).unsqueeze(
            1
        )
        scores = phases.relu_() @ self.score
        if self.prior:
            scores = scores + self.prior * self._queues(seen, features, serves, current[:, 0]).log()
        return seen.masked(scores), self.value(context)

    def _queues(self, seen: Junction, lanes: Tensor, serves: Tensor, current: Tensor) -> Tensor:
        """A wait counts as its minutes squared in vehicles, so that nobody is left for ever. A
        queue that stands still at green is blocked, and is no reason to keep that green."""
        queue, near, wait = (lanes[..., column] for column in self._columns)
        counts = lanes @ self.queued + wait * wait
        waiting = (serves * counts.unsqueeze(1)).sum(2)
        flowing = (current * counts * ((queue == 0) | (near > 0))).sum(1, keepdim=True)
        kept = RESISTANCE * flowing + 0.1  # it wins a tie
        return torch.where(seen.is_target > 0, kept, waiting) + 0.5
