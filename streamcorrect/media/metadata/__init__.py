"""What a file says about itself: boxes, tags, marks and places."""
