"""A network that scores each phase from the lanes that it serves.

No weight depends on the number of lanes or phases, so one set fits every junction.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from trafficgym.envs.layout import Shape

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

    def masked(self, scores: Tensor) -> Tensor:
        return scores.masked_fill(self.is_allowed == 0, MASKED)


class PhaseScorer(nn.Module):
    def __init__(self, layout: Shape, width: int = 32) -> None:
        super().__init__()
        self.layout = layout
        self.lane = nn.Linear(len(layout.lane_features) + 1, width)
        self.context = nn.Linear(2 * width + layout.signal_features, width)
        self.phase = nn.Linear(width + len(layout.phase_features), width, bias=False)
        self.score = nn.Linear(width, 1, bias=False)
        self.value = nn.Sequential(nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))
        nn.init.normal_(self.score.weight, std=0.01)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """Masked scores (batch, phases) and values (batch, 1)."""
        seen = Junction.of(observations, self.layout)
        is_served = (seen.is_target.unsqueeze(1) @ seen.serves).transpose(1, 2)
        lanes = self.lane(torch.cat([seen.lanes.sqrt(), is_served], 2)).relu_()
        # One product pools the lanes of each phase, of the current phase and of the junction.
        pools = torch.cat([seen.serves, is_served.transpose(1, 2), 0.5 * seen.exists.unsqueeze(1)], 1)
        by_phase, overall = (0.5 * pools @ lanes).split([self.layout.phases, 2], 1)
        context = self.context(torch.cat([overall.flatten(1), seen.signal], 1))
        phases = (self.phase(torch.cat([by_phase, seen.phases], 2)) + context.unsqueeze(1)).relu_()
        return seen.masked(self.score(phases).squeeze(2)), self.value(context)
