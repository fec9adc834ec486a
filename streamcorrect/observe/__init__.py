"""Frames become small timed records: cuts, the camera's motion, people and lines."""
