# One row of docs/results.md.
scenario: jinan
steps: 2000000
validations: 6
validation_seeds: 1
env: {protocol: colight, reward: delay, starvation: 0.05, observation: bands+exits+neighbours}
settings: {gamma: 0.88, gae_lambda: 0.7, epochs: 2, learning_rate: 0.006, rollout: 16, width: 24}
