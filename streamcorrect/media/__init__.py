"""Pictures, clips and stills, in and out."""
