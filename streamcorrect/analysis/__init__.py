"""What is measured of footage: shots, lenses, people, lines and the camera's motion."""
