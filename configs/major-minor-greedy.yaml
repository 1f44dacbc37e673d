# The same training as major-minor.yaml, without the starvation penalty.
scenario: major-minor
steps: 400000
validations: 1
env: {starvation: 0}
settings: {prior: 0}
