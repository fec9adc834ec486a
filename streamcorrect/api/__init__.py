"""The library's frames, points, masks and tensors."""
