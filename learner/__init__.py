"""The update step and the state of training."""
