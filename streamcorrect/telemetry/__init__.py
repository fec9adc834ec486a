"""What cameras record beside the picture: their model, their lens and their gyro."""
