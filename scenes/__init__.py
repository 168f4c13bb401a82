"""Scenes: read from files or generated, and the walkable floor that a robot has in each."""
