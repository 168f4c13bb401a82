# A cart with its camera at the front, on which docs/benchmarks.md scores `pretrained`.
footprint: {length: 1.0, width: 0.6, height: 0.9}
camera: {x: 0.5}
