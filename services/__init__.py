"""Processes and wires: the command line, the run folder and Ray."""
