"""Sparse mesh energies, shared by the teacher and by rectangling, and the lines that they keep straight."""
