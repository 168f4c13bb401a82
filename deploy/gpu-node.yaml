# `ray up` on one machine of your own with 8 GPUs, Docker and NVIDIA's container toolkit.
# Push the `isaac` image of deploy/Dockerfile, fill in the three REPLACE values, then:
#   make cluster-up CLUSTER=deploy/gpu-node.yaml
#   make cluster-submit ARGS='--config gpu-node.yaml'
cluster_name: navol
provider:
  type: local
  head_ip: REPLACE-WITH-ITS-ADDRESS
  worker_ips: []
auth:
  ssh_user: REPLACE-WITH-YOUR-USER
min_workers: 0
max_workers: 0
docker:
  image: REPLACE-WITH-YOUR-ISAAC-IMAGE
  container_name: navol
  # The volumes keep the runs, and the compiled kernels, when the container goes.
  run_options: ["--gpus all", "--ulimit nofile=65536:65536", "-v navol-runs:/root/runs", "-v navol-cache:/root/.cache"]

setup_commands: []
head_setup_commands:
  - navol doctor --config /opt/navol/configs/gpu-node.yaml
worker_setup_commands: []
head_start_ray_commands:
  - ray stop
  - >-
    RAY_enable_autoscaler_v2=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands: []
