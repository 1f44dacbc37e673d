# The same training as major-minor.yaml, without the starvation penalty.
scenario: major-minor
steps: 400000
validations: 4
env: {starvation: 0}
