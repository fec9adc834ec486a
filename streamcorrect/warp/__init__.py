"""Meshes, and resampling through them."""
