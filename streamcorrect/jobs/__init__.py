"""Corrects files, one at a time or a whole card."""
