# The default reward, on a junction that tempts a policy to starve a street.
scenario: major-minor
steps: 400000
validations: 1  # the last policy
settings: {prior: 0}
