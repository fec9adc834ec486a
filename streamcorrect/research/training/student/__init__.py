"""Distilling the teacher into the student."""
