"""From sensors to a velocity command: `Navigator`, and the batched pipeline that everything else shares with it."""
