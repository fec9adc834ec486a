"""What vision work needs of a warp: points, boxes, masks, tensors and the camera matrix."""
