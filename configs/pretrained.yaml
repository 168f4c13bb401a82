# The policy `pretrained`: make pretrained
# It is the default run, in generated buildings alone, on two cores.
minutes: 10
seed: 0
