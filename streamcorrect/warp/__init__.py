"""Meshes, their smoothing in time, and resampling."""
