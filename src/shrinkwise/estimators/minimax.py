"""The rule that lowers the plain total squared error, whatever the truth and the variances (Berger 1976)."""

import numpy as np

from shrinkwise.core.arrays import dot
from shrinkwise.estimators.james_stein import scale_correction
from shrinkwise.estimators.shrinkage import Minimax, Solution, precisions
from shrinkwise.summaries.bins import Bins


def minimax(bins: Bins, df: float) -> Solution:
    """b = min(1, (p − 2)/(A·Σr²/A²)), so the precise rows move most.

    Under loss weights w, the bins' row weights are 1/w, and b = min(1, (p − 2)/(wA·Σr²/wA²)).
    """
    # Σr²/A², times the least A.
    distance = np.maximum(dot(precisions(bins), bins.squares / bins.noise) / scale_correction(df), 1e-30)
    full_below = (bins.rows - 2) * bins.noise[0] / distance
    b = np.minimum(1, full_below / bins.noise * bins.weight / np.maximum(bins.count, 1))
    return Solution(Minimax(full_below), b, np.ones_like(b), bins.count / bins.rows)
