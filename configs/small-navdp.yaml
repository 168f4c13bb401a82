# The paper's model, shrunk until it learns to drive in one building on two CPU cores. docs/paper-model.md has its scores.
#
#   navol train --out runs/small-navdp --config configs/small-navdp.yaml --scenes BUILDING
model: navdp
model_settings:
  trunk_width: 384  # The first two layers of DINOv2 ViT-S, frozen
  trunk_layers: 2
  image_size: 70
  render_width: 70
  memory_frames: 1
  width: 64
  layers: 2
  dropout: 0
  candidates: 4

minutes: 30
in_process: true
rollout:
  environments: 32
  chunk_steps: 8
  policy_share: 0.5
  conditions:
    share: 0
  mounts:
    height: [0, 0]
    pitch: [0, 0]
replay:
  megabytes: 4096
  samples_per_insert: 6
learner:
  batch_size: 64
  learning_rate: 2.0e-3
  push_updates: 200
