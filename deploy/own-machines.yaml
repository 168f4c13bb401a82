# `ray up` for machines that you reach by SSH, each with Python 3.14, its venv module and rsync.
# Fill in the addresses and the user, then from the repository's root: make cluster-up
# Ray's own ports listen on every interface and are not encrypted, so keep the machines on a private network.
cluster_name: navol
provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11]
auth:
  ssh_user: navol
  # Ray copies this key to the head, so make one for the cluster alone.
  ssh_private_key: ~/.ssh/navol
# Both must equal the number of workers.
min_workers: 1
max_workers: 1

file_mounts:
  ~/navol-source: .
rsync_exclude: [.git, .venv, build, runs, __pycache__]
setup_commands:
  - python3.14 -m venv ~/navol-env && ~/navol-env/bin/pip install --quiet --constraint ~/navol-source/constraints.txt ~/navol-source
  - grep -qs navol-env ~/.bashrc || echo 'export PATH=~/navol-env/bin:$PATH' >> ~/.bashrc

# The second autoscaler never contacts the workers of a local provider.
head_start_ray_commands:
  - ray stop
  - >-
    RAY_enable_autoscaler_v2=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
