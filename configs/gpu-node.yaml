# A day on one node with 8 GPUs: navol train --config configs/gpu-node.yaml --out runs/a
# Six Isaac actors, each with a GPU for its scenes, policy and planner, feed a learner on the other two.
simulator: isaac
device: cuda
actors: 6
actor_gpus: 1
learners: 2
minutes: 1440
metrics_port: 9464
grpc:
  port: 50051
rollout:
  environments: 256
  scenes_at_once: 8
  episodes_per_scene: 2048
replay:
  megabytes: 16384
learner:
  batch_size: 1024
  batches_at_once: 2
  push_updates: 500
  push_seconds: 30
validation:
  seconds: 600
  episodes: 256
