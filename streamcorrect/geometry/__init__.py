"""Meshes and flows, and the sparse solver that the teacher and rectangling share."""
