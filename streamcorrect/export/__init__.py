"""The warp itself, for programs that apply it: OBS, editors and FFmpeg."""
