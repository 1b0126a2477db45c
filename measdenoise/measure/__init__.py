"""Measurements on samples that may have holes: statistics and spectra. Both can be gathered block by block."""

from measdenoise.measure.angles import within_half_a_turn
from measdenoise.measure.spectra import Welch, welch
from measdenoise.measure.statistics import MOMENTS, Statistics, block_moments, combine_moments

__all__ = ["MOMENTS", "Statistics", "Welch", "block_moments", "combine_moments", "welch", "within_half_a_turn"]
