"""What is known of each sample: the bits of `Flag`, and two that stay inside the engine.

Inside the engine every sample that is not a measurement is `MISSING`. One that is also `HELD` comes back unchanged.
"""

from measdenoise.data.result import Flag

MISSING, CLIPPED, INVALID = int(Flag.MISSING), int(Flag.CLIPPED), int(Flag.INVALID)
HELD = CLIPPED | INVALID
PUBLIC = int(~Flag(0))
CUT = 64  # it does not continue from the sample before
OUTLIER = 128  # it may be a spike, and is left out of the fits
UNUSABLE = MISSING | OUTLIER
