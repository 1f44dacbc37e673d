"""A network that scores each phase from the lanes that it serves.

No weight depends on the number of lanes or phases, so one set fits every junction.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from trafficgym.envs.spaces.layout import Shape
from trafficgym.envs.spaces.observations import MINUTES

MASKED = -1e8  # the score of a phase that is not allowed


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
    def __init__(self, layout: Shape, width: int = 16) -> None:
        super().__init__()
        self.layout = layout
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
        lanes = self.lane(seen.lanes.contiguous()).relu_()
        # One product pools the lanes of each phase, of the current phase and of the junction.
        serves = seen.contested()
        current = (seen.is_target.unsqueeze(2) * serves).sum(1, keepdim=True)
        pools = torch.cat([serves, current, 0.5 * seen.exists.unsqueeze(1)], 1)
        by_phase, overall = (pools @ lanes).split([self.layout.phases, 2], 1)
        context = self.context(torch.cat([overall.flatten(1), seen.signal], 1))
        phases = self.phase(torch.cat([by_phase, seen.phases], 2)) + self.shift(context).unsqueeze(
            1
        )
        return seen.masked(phases.relu_() @ self.score), self.value(context)
