"""Keeping people in shape: detectors, the quasi-conformal teacher and its student."""
