"""Which part of the undistorted scene the output shows."""
