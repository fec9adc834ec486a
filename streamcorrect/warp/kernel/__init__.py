"""The CPU's fused resampler. The mesh is interpolated in its loop, so no full-size map is ever built."""
