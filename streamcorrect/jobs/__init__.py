"""Correcting files."""
