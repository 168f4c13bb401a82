# The run behind the perception network of `pretrained`: make pretrained
# It is the default run made longer, in generated buildings alone, on one core.
minutes: 55
seed: 0
in_process: true
replay:
  megabytes: 4096
validation:
  seconds: 3600
