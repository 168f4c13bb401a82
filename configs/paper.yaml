# The recipe of NavOL (arXiv 2605.11762), for eight GPUs. docs/paper-model.md says where it still differs.
#
#   navol train --out runs/paper --config configs/paper.yaml --init navdp-cross-modal.ckpt --scenes 3d_front_scene_50
model: navdp
model_settings:
  train_compressor: false
  collecting_candidates: 1
  critic_paths: expert
  critic_weight: 0.1
robot: dingo
simulator: isaac

# An iteration is 8 x 32 robots for 128 steps, and then 10 epochs of 16 updates with 8 x 256 rows.
steps: 32768000  # 1000 iterations
epochs: 10
actors: 8
learners: 8
rollout:
  environments: 32
  chunk_steps: 128
  policy_share: 0.8
  scenes_at_once: 50
  mounts:
    height: [-0.05, 0.95]  # 0.25 to 1.25 m above the floor
    pitch: [-30, 0]
  conditions:
    share: 0
learner:  # Plain Adam at a constant rate
  batch_size: 256
  learning_rate: 1.0e-5
  warm_up: 0
  final_rate: 1
  betas: [0.9, 0.999]
  weight_decay: 0
  gradient_clip: 0.01
  mixed_precision: false
