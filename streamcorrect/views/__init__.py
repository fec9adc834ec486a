"""Virtual cameras: which ray each place in an output shows."""
