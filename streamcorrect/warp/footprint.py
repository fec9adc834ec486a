"""The constants by which every resampler avoids aliasing where the warp shrinks the picture.

One bicubic sample is enough up to `ALIAS_FREE_SHRINK`. Beyond that, a pixel averages several samples across its
footprint in the source, and their spread grows gradually so that no seam shows. Outside the source, its border is
repeated as far as those samples reach, and then fades to black over one sample, so that the edge is not jagged.
"""

ALIAS_FREE_SHRINK = 1.35
FULL_SPREAD_SHRINK = 2.0
MOST_TAPS = 8
