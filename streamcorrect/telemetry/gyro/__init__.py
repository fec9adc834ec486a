"""What a gyro recorded: in a log beside a clip, or in the clip itself."""
