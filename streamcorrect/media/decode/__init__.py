"""Reading video: opening a file, decoding it in or out of order, and noticing damage."""
