# Trains `--controller pretrained`, on generated scenarios only. Its config.yaml, weights.npz and
# curve.csv go in trafficgym/learn/pretrained.
scenario: [intersection, major-minor, arterial, grid-2x2, town-1, town-2, town-3, town-4, town-5,
  town-6, town-7, town-8, town-10, town-11, town-12, town-13, split-town-20, split-town-21,
  split-town-22, split-town-23, split-town-24, split-town-25, split-town-26, split-town-27]
steps: 4000000
slots: 256
validations: 4
validation_seeds: 1
compress_rewards: true
env: {reward: delay, starvation: 0.3, observation: bands+exits, demand: [0.4, 1.6],
  drivers: true, duration: 1800}
settings: {gamma: 0.94, gae_lambda: 0.85, epochs: 2, learning_rate: 0.005, rollout: 32, width: 24}
