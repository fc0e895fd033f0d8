"""Steadier variances for means whose own standard errors move with them."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.rows import Rows
from shrinkwise.core.storage import stored

# Even from very skewed data, the log of a sample variance is seldom off by more than this over √n.
_MOST_ERROR = 6


@stored("steadying")
@dataclass(frozen=True)
class Steadying:
    """Moves a variance `share` of the way to the pooled one, but no further than luck explains."""

    share: float
    variance: float
    """The pooled variance of one observation."""

    def noise(self, noise: Array, size: Array) -> Array:
        limit = np.exp(_MOST_ERROR / np.sqrt(np.fmax(size, 1)))
        moved = noise + self.share * (self.variance / np.fmax(size, 1e-9) - noise)
        return np.where(size > 0, np.clip(moved, noise / limit, noise * limit), noise)

    def __call__(self, rows: Rows) -> Rows:
        if rows.size is None or not self.share:
            return rows
        return replace(rows, noise=self.noise(rows.noise, rows.size))


UNCHANGED = Steadying(0.0, 0.0)
