"""Training and evaluation. Nothing that corrects video imports this."""
