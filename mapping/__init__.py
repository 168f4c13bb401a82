"""What a robot knows of its surroundings, from its own sensors. Nothing here imports torch."""
