"""Writing video: encoders, the tracks beside the picture, and reading the result back."""
