version: 1
scenario:
- ../run.sumocfg
agent: ppo
seed: 0
minutes: null
steps: 24000
slots: 16
threads: null
validations: 3
validation_seeds: 1
compress_rewards: false
env:
  protocol: null
  decision: null
  min_green: null
  max_green: null
  max_red: null
  sensor_range: null
  dt: 0.5
  duration: null
  signals: null
  background: plan
  action: phase
  durations:
  - 5.0
  - 10.0
  - 20.0
  - 30.0
  observation: bands+exits
  sensor_noise: 0.0
  reward: waiting
  starvation: null
  neighbour_share: 0.0
  demand:
  - 1.0
  - 1.0
  jitter: 0.0
  drivers: false
  detail: null
settings:
  width: 16
  learning_rate: 0.003
  rollout: 32
  minibatch: 1024
  epochs: 1
  gamma: 0.95
  gae_lambda: 0.9
  clip: 0.2
  entropy: 0.003
  patience: null
