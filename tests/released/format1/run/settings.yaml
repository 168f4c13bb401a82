scenes:
- /tmp/lab/lab.yaml
robot: null
simulator: embedded
model: null
model_settings:
  width: 8
  head_width: 8
  blocks: 1
teaching:
  labeller: expert
  driver: null
reinforcement: false
init: null
minutes: null
steps: 64
epochs: null
seed: 0
actors: null
learners: 1
device: auto
actor_gpus: null
policy_needs_gpu: false
learner_gpus: null
address: null
in_process: true
metrics_port: 0
stall_seconds: 20.0
node_wait_seconds: 180.0
keep_versions: 2
reading:
  up: null
  scale: null
  floor: null
  outdoors: false
  keep_out: null
  skip_missing: false
grpc:
  host: 127.0.0.1
  port: 0
  token_file: null
  tls_cert: null
  tls_key: null
isaac:
  physics: newton
  renderer: warp
  physics_rate: 60.0
rollout:
  environments: 4
  chunk_steps: 8
  policy_share: 0.8
  scenes_at_once: 4
  episodes_per_scene: null
  buildings: null
  mounts:
    height:
    - -0.15
    - 0.3
    pitch:
    - -5.0
    - 15.0
  conditions:
    share: 0.5
    field_of_view: 0.1
    dynamics: 0.25
    command_delay: 0.15
    depth_noise: 0.004
    depth_holes: 0.05
    odometry_drift: 0.02
    goal_error: 0.1
    lighting: 0.4
    materials: 0.5
    obstacles: 5.0
    no_odometry: 0.1
replay:
  megabytes: 256.0
  samples_per_insert: 10.0
learner:
  batch_size: 16
  learning_rate: 0.0015
  warm_up: 100
  final_rate: 0.02
  betas:
  - 0.9
  - 0.98
  weight_decay: 0.01
  gradient_clip: 1.0
  mixed_precision: true
  batches_at_once: 10
  push_updates: 10
  push_seconds: 5.0
validation:
  seconds: 120.0
  episodes: 1
