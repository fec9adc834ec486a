"""Measuring the methods, as the papers do and in our own terms."""
