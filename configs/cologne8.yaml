# One row of docs/results.md.
scenario: cologne8
steps: 800000
validations: 6
compress_rewards: true
env: {protocol: resco, reward: delay, starvation: 0.3, drivers: true}
settings: {prior: 0, gamma: 0.88, gae_lambda: 0.7, epochs: 2, learning_rate: 0.006, rollout: 16, width: 24}
