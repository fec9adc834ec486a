"""How every resampler avoids aliasing where the warp shrinks the picture.

Bicubic alone is enough up to some shrinking. Beyond it a pixel averages several samples across its footprint, and
their spread fades in so that no seam shows. Outside the source its border is repeated, as far as those samples reach,
and then fades to black over one sample, so that the edge has no steps.
"""

ALIAS_FREE_SHRINK = 1.35
FULL_SPREAD_SHRINK = 2.0
MOST_TAPS = 8
