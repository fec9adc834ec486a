"""Finding a lens from the footage: edges that should be straight, and points that should move rigidly."""
