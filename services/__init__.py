"""Processes and wires. The modules beside the subfolders are what several of those share."""
