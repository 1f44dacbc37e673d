"""MPLight (Chen et al., AAAI 2020): one DQN for all signals, fed and rewarded by pressure. As in
FRAP, a phase's value is how its demand fares against each other phase's.

    python train.py configs/mplight.yaml
"""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

import trafficgym
from trafficgym.learn import DQNAgent, Junction


class PhaseCompetition(nn.Module):
    def __init__(self, layout: Any, width: int) -> None:
        super().__init__()
        self.layout = layout
        self.demand = nn.Sequential(nn.Linear(2, width), nn.ReLU())
        self.mine, self.theirs = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.relation = nn.Embedding(2, width)  # whether the two phases have a lane in common
        self.contest = nn.Linear(width, 1)

    def forward(self, observations: Tensor) -> Tensor:
        seen, names = Junction.of(observations, self.layout), self.layout.lane_features
        pressure = (
            seen.lanes[..., names.index("vehicles")] - seen.lanes[..., names.index("exit_vehicles")]
        )
        is_phase = seen.serves.amax(2, keepdim=True) > 0
        serves = seen.contested()
        is_green = (seen.is_target.unsqueeze(2) * serves).sum(1)
        phases = serves @ self.demand(torch.stack([pressure, is_green], 2))
        pairs = (self.mine(phases).unsqueeze(2) + self.theirs(phases).unsqueeze(1)).relu()
        overlap = (serves @ serves.transpose(1, 2) > 0).long()
        wins = self.contest(pairs * self.relation(overlap)).squeeze(3) * is_phase.transpose(1, 2)
        return seen.masked(wins.mean(2))


@trafficgym.register_agent("mplight")
class MPLight(DQNAgent):
    env: ClassVar[dict[str, Any]] = {"observation": "counts+exits", "reward": "pressure"}

    def network(self, env: Any) -> nn.Module:
        return PhaseCompetition(env.unwrapped.layout, self.settings.width)
