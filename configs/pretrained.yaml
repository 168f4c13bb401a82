# The policy `pretrained`, from generated buildings alone, on one core: make pretrained
# One process and a budget in steps make the run repeat on the same machine.
in_process: true
device: cpu
steps: 600000
seed: 0
validation:
  episodes: 0
