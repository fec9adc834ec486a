"""Sparse mesh energies, shared by the teacher and by rectangling."""
