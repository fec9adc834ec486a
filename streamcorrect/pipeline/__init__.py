"""Analyse, plan and render, for files; and the causal session, for frames as they come."""
