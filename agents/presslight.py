"""PressLight (Wei et al., KDD 2019): DQN that sees the traffic on both sides of a junction, and is
rewarded for low pressure. Here one network serves all signals.

    python train.py configs/presslight.yaml
"""

from typing import Any, ClassVar

from torch import Tensor, nn

import trafficgym
from trafficgym.learn import DQNAgent, Junction


class Perceptron(nn.Module):
    def __init__(self, inputs: int, layout: Any, width: int) -> None:
        super().__init__()
        self.layout, self.inputs = layout, inputs - layout.phases * layout.lanes  # without `serves`
        self.layers = nn.Sequential(
            nn.Linear(self.inputs, 2 * width),
            nn.ReLU(),
            nn.Linear(2 * width, width),
            nn.ReLU(),
            nn.Linear(width, layout.phases),
        )

    def forward(self, observations: Tensor) -> Tensor:
        return Junction.of(observations, self.layout).masked(
            self.layers(observations[:, : self.inputs])
        )


@trafficgym.register_agent("presslight")
class PressLight(DQNAgent):
    # The paper cuts each incoming lane into parts; the distance bands do that here.
    env: ClassVar[dict[str, Any]] = {"observation": "bands+exits", "reward": "pressure"}

    def network(self, env: Any) -> nn.Module:
        return Perceptron(env.observation_space.shape[0], env.unwrapped.layout, self.settings.width)
