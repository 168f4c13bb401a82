"""Suites of episodes and their scores."""
