# One row of docs/results.md.
scenario: hangzhou
steps: 1500000
validations: 20
validation_seeds: 1
env: {protocol: colight, reward: delay, starvation: 0.05, neighbour_share: 0.3, observation: bands+exits+neighbours}
settings: {prior: 0, gamma: 0.93, gae_lambda: 0.85, epochs: 2, learning_rate: 0.005, rollout: 16, width: 32}
