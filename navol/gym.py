"""Importing this registers navol with Gymnasium, as `gymnasium.make("navol.gym:PointGoal-v0")` does."""

import gymnasium

gymnasium.register(
    "PointGoal-v0",
    entry_point="navol.actors.environment:Environment",
    vector_entry_point="navol.actors.environment:VectorEnvironment",
)
