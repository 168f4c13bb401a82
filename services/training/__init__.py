"""A training run: its settings, its folder, its counters, and the loops that need no Ray."""
