# trafficgym sweep configs/sweep.yaml: two baselines against PPO with two discounts.
scenarios: [intersection, arterial]
controllers: [actuated, advanced-mp]
training:
  ppo: {steps: 200000, validations: 2}
vary:
  settings.gamma: [0.9, 0.97]
training_seeds: 1
seeds: 5
