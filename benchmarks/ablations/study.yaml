# The claims of NavOL and of NAVER's papers. Paths are relative to this file, and $BUILDING is a scene to adapt to.
seeds: [0, 1]

# Settings of `navol train` for every run. Without its search for a route, `compact` has only what it learnt.
shared:
  steps: 150000
  in_process: true
  keep_versions: 1
  teaching: {labeller: expert}
  validation: {episodes: 0}

runs:
  online: &network
    model_settings: {route: false}
  expert-only: {<<: *network, rollout: {policy_share: 0}}
  policy-only: {<<: *network, rollout: {policy_share: 1}}
  alternating: {<<: *network, epochs: 10, rollout: {chunk_steps: 128}}
  shortest-paths: {<<: *network, teaching: {labeller: "variants:ShortestPaths"}}
  noisy-labels: {<<: *network, teaching: {labeller: "variants:NoisyLabels", driver: expert}}
  mapper-labels: {<<: *network, teaching: {labeller: mapper}}
  one-building: {<<: *network, rollout: {buildings: 1}}
  ten-buildings: {<<: *network, rollout: {buildings: 10}}
  fifty-buildings: {<<: *network, rollout: {buildings: 50}}
  fixed-camera:
    <<: *network
    rollout: {mounts: {height: [0, 0], pitch: [0, 0]}, conditions: {field_of_view: 0}}
  instant: {<<: *network, robot: instant.yaml}
  bumper: {<<: *network, robot: bumper.yaml}
  route-online: {}
  route-expert-only: {rollout: {policy_share: 0}}
  route-mapper-labels: {teaching: {labeller: mapper}}
  adapted: {init: pretrained, scenes: [$BUILDING]}
  from-scratch: {scenes: [$BUILDING]}
  colour:
    model_settings: {route: false, depth: false, colour: true, depth_size: [48, 24]}
    replay: {megabytes: 600}
  around-imitation: {robot: around, keep_versions: 1000, model_settings: {route: false, depth_size: [64, 16]}}
  around-ppo: {model: naver, keep_versions: 1000}

# Each row is a run or a policy, and options of `navol evaluate`. Changes are from the first row of the group.
groups:
  Data, ranking and memory:
    online: online
    expert-only data: expert-only
    no expert episodes: policy-only
    alternating schedule: alternating
    1 building: one-building
    10 buildings: ten-buildings
    50 buildings: fifty-buildings
    no critic (one sample): online --set candidates=1
    memory wiped every 3 s: online --model variants:Forgetful
    no clearance or smoothing of labels: shortest-paths
    noisy labels: noisy-labels
    labels from `mapper`: mapper-labels
  Tested on other mounts:
    camera randomised: online --conditions other-mounts.yaml
    camera fixed: fixed-camera --conditions other-mounts.yaml
  Dynamics:
    trained and tested with dynamics: online
    trained instant, tested with dynamics: instant --simulator variants:TrueDynamics
    the same, with the tracker told of them: instant --robot standard
  Tested with the bumper:
    trained with it: bumper
    trained without: online --robot bumper.yaml
  Colour or range:
    range only, other materials and lighting: online --conditions other-looks.yaml
    colour only, other materials and lighting: colour --conditions other-looks.yaml
    colour only, as in training: colour
  Robot `around`:
    online imitation: around-imitation
    PPO (`naver`): around-ppo
  With the route, under realistic conditions:
    online: route-online --conditions realistic
    expert-only data: route-expert-only --conditions realistic
    labels from `mapper`: route-mapper-labels --conditions realistic
    the baseline `mapper`, with no network: mapper --conditions realistic
  The policy `pretrained`, which has the route:
    as it is: pretrained
    no critic (one sample): pretrained --set candidates=1
    memory wiped every 3 s: pretrained --model variants:Forgetful
  On a new building, with the route:
    trained there from scratch: from-scratch --scenes $BUILDING
    trained there from `pretrained`: adapted --scenes $BUILDING
    "`pretrained` as it is": pretrained --scenes $BUILDING

# Runs whose success is plotted against steps and time.
curves:
  online imitation: around-imitation
  PPO: around-ppo
