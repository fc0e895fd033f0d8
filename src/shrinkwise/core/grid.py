"""Bins of precision."""

import math
from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Codes

_MANTISSA_BITS = 52
_BITS_OF_ONE = int(np.float64(1).view(np.int64))
# Keeps round ratios, such as that of 1/10 to 1/20, off the edges, where rounding would decide their bin.
_NUDGE = 1 + math.pi * 1e-5


@dataclass(frozen=True)
class Grid:
    """Bins of nearly equal width in log noise, read off the top bits of the float: no log, no search."""

    least: float
    shift: int
    size: int

    @staticmethod
    def spanning(least: float, most: float, most_bins: int) -> "Grid":
        """The finest grid of at most `most_bins` bins, and at most 1,024 to an octave."""
        span = int(np.float64(most * (_NUDGE / least)).view(np.int64)) - _BITS_OF_ONE
        shift = max(_MANTISSA_BITS - 10, (span // most_bins).bit_length())
        return Grid(least, shift, (span >> shift) + 1)

    @property
    def unit(self) -> float:
        return self.least / _NUDGE

    def place(self, noise: Array) -> tuple[Codes, Array]:
        """Each row's bin, which is beyond the ends if its noise is; and that noise in `unit`."""
        relative = noise * (_NUDGE / self.least)
        bits = relative.view(np.int64) - _BITS_OF_ONE
        bits >>= self.shift
        return bits, relative

    def locate(self, noise: Array) -> Codes:
        return self.place(noise)[0]


@dataclass(frozen=True)
class Edges:
    """Bins that end at any given values."""

    edges: Array

    def locate(self, noise: Array) -> Codes:
        return np.searchsorted(self.edges, noise)
