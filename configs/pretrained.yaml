# The run behind the perception network of `pretrained`: make pretrained
# It is the default run made longer, in generated buildings alone, on one core.
minutes: 70
seed: 0
in_process: true
rollout:
  conditions:
    share: 0.7
replay:
  megabytes: 4096
validation:
  seconds: 3600
