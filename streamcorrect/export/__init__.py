"""Exports the warp itself, for other programs to apply: OBS, editors and FFmpeg."""
