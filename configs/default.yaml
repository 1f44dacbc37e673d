# Every key, at its default. `trafficgym train` with no config does the same.
version: 2
scenario: intersection   # or a list, to train on several at once
agent: ppo
seed: 0
minutes: 1               # or steps, which makes a run repeatable
slots: 384               # signals that are simulated side by side
device: cpu              # or cuda, cuda:1, mps, auto
validations: 10
validation_seeds: 2
compress_rewards: false
env:                     # any option of docs/environments.md
  observation: bands+exits
  reward: waiting
settings:
  width: 16
  prior: 5               # how closely the untrained policy follows max-queue; 0: not at all
  learning_rate: 0.003
  rollout: 32
  minibatch: 1024
  epochs: 1
  gamma: 0.95
  gae_lambda: 0.9
  clip: 0.2
  entropy: 0.003
  patience: null         # s: in greedy play, give up a green of this age if someone has waited as long
