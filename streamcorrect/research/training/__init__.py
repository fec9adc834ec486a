"""Data synthesis, training and export. Nothing that corrects video imports this."""
