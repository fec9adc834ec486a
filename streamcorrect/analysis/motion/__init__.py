"""How the real camera moved, from the pictures and from its gyro."""
