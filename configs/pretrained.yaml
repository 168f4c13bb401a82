# The policy `pretrained`: make pretrained
# It is the default run made longer, in generated buildings alone, on two cores.
minutes: 100
seed: 0
rollout:
  conditions:
    share: 0.75
replay:
  megabytes: 4096
validation:
  seconds: 3600
