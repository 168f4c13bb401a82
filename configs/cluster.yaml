# A run of three days on the cluster that the job was submitted to. Actors take every CPU that the learner leaves.
address: auto
minutes: 4320
metrics_port: 9464
grpc:
  port: 50051
replay:
  megabytes: 4096
learner:
  push_updates: 2000
  push_seconds: 30
validation:
  seconds: 600
  episodes: 256
