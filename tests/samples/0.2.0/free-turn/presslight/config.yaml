version: 1
scenario:
- ../run.sumocfg
agent: presslight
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
  reward: pressure
  starvation: null
  neighbour_share: 0.0
  demand:
  - 1.0
  - 1.0
  jitter: 0.0
  drivers: false
  detail: null
settings:
  width: 8
  buffer: 20000
  target_period: 20
  minibatch: 64
  learning_rate: 0.003
  updates: 2
  gamma: 0.9
  exploration: 0.3
  final_epsilon: 0.02
