"""Records become each frame's geometry, and geometry a mesh."""
