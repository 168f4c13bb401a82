"""Seeded, furnished buildings for training and for the benchmark."""
