"""The models, their checkpoint files, and `Navigator`. Nothing here can reach a map."""
