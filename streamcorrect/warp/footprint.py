"""How every resampler avoids aliasing where the warp shrinks the picture.

Bicubic alone is enough up to some shrinking. Beyond it a pixel averages several samples across its footprint, and
their spread fades in so that no seam shows.
"""

ALIAS_FREE_SHRINK = 1.35
FULL_SPREAD_SHRINK = 2.0
MOST_TAPS = 8
