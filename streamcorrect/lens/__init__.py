"""Lens models, and where a lens comes from: profiles, camera metadata, the catalogue, the pictures."""
