"""What is particular to each photo format, and to the metadata that they share."""
