"""What is known of each sample: the bits of `Flag`, and two that stay inside the engine."""

from measdenoise.result import Flag

MISSING, CLIPPED = int(Flag.MISSING), int(Flag.CLIPPED)
PUBLIC = int(~Flag(0))
CUT = 16  # it does not continue from the sample before
OUTLIER = 32  # it may be a spike, and is left out of the fits
UNUSABLE = MISSING | OUTLIER
