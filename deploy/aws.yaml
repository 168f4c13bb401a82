# `ray up` on AWS: the learner on the head's four GPUs, and rollout actors on spot CPU nodes that may come and go.
# Push the image of deploy/Dockerfile, fill in the three REPLACE values, then: make cluster-up CLUSTER=deploy/aws.yaml
# Submit with: make cluster-submit ARGS='--config cluster.yaml --learners 4 --device cuda'
# The run folder is on the head's disk, which goes with the head: fetch what you want to keep before `cluster-down`.
cluster_name: navol
max_workers: 2
provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false
auth:
  ssh_user: ubuntu
docker:
  image: REPLACE-WITH-YOUR-IMAGE
  container_name: navol
  run_options: ["--ulimit nofile=65536:65536"]

head_node_type: learner
available_node_types:
  learner:
    node_config:
      InstanceType: g5.12xlarge
      ImageId: REPLACE-WITH-AN-UBUNTU-AMI-THAT-HAS-DOCKER-AND-THE-NVIDIA-DRIVER
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 300}}]
    resources: {}
  rollout:
    min_workers: 2
    max_workers: 2
    node_config:
      InstanceType: c7a.4xlarge
      ImageId: REPLACE-WITH-AN-UBUNTU-AMI-THAT-HAS-DOCKER
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 150}}]
    resources: {}

# The image has everything. Left out, these would default to installing another Ray.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []
head_start_ray_commands:
  - ray stop
  - >-
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
