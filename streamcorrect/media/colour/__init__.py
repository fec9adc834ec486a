"""Colour grading by look-up tables."""
