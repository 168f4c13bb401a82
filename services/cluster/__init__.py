"""Training on Ray. Nothing outside this package imports it."""
