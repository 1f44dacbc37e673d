"""Independent DQN: every signal has a network of its own, and learns only from its own steps.

The networks are stacked, so that one SB3 model trains them all at once.

    python train.py configs/idqn.yaml
"""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

import trafficgym
from trafficgym.learn import DQNAgent, Junction


class OwnLinear(nn.Module):
    """A linear layer for each signal."""

    def __init__(self, signals: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(signals, inputs, outputs) / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(signals, 1, outputs))

    def forward(self, values: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, values, self.weight)


class OwnNetworks(nn.Module):
    def __init__(self, signals: int, layout: Any, width: int) -> None:
        super().__init__()
        self.signals, self.layout = signals, layout
        inputs = (
            layout.lanes * len(layout.lane_features) + layout.phases + layout.signal_features - 1
        )
        self.layers = nn.Sequential(
            OwnLinear(signals, inputs, width),
            nn.ReLU(),
            OwnLinear(signals, width, width),
            nn.ReLU(),
            OwnLinear(signals, width, layout.phases),
        )

    def forward(self, observations: Tensor) -> Tensor:
        seen = Junction.of(observations, self.layout)
        inputs = torch.cat([seen.lanes.flatten(1), seen.is_target, seen.signal[:, :-1]], 1)
        signal = seen.signal[:, -1].long()  # the `identity` observation
        # Deal the rows out by signal, so that each network gets only its own.
        row = (
            nn.functional.one_hot(signal, self.signals).cumsum(0).gather(1, signal[:, None])[:, 0]
            - 1
        )
        dealt = inputs.new_zeros(self.signals, int(row.max()) + 1, inputs.shape[1])
        dealt[signal, row] = inputs
        return seen.masked(self.layers(dealt)[signal, row])


@trafficgym.register_agent("idqn")
class IndependentDQN(DQNAgent):
    env: ClassVar[dict[str, Any]] = {"observation": "default+identity"}
    scales_rewards = True

    def network(self, env: Any) -> nn.Module:
        return OwnNetworks(len(env.unwrapped.signal_ids), env.unwrapped.layout, self.settings.width)
