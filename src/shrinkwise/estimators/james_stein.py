"""One shrinkage for all rows, which beats the raw values whatever the truth (James & Stein 1961).

Toward a biased estimate it is the rule of Green & Strawderman (1991).
"""

import numpy as np

from shrinkwise.estimators.shrinkage import Solution, precisions
from shrinkwise.summaries.bins import Bins


def james_stein(bins: Bins, ceiling: float, df: float) -> Solution:
    """b = min(ceiling, (p − k − 2)/Σ(r²/A)), about the regression with weights 1/A."""
    weights = precisions(bins)
    distance = bins.regress(weights).squares / bins.noise[0] / scale_correction(df)
    b = np.minimum(ceiling, (bins.rows - bins.width - 2) / np.where(distance > 0, distance, 1))
    return Solution.constant(bins, np.where(distance > 0, b, 1)[()], weights)


def scale_correction(df: float) -> float:
    """If all rows share one variance, estimated by SSE/df, then SSE/(df + 2) takes its place."""
    return 1 / (1 + 2 / df)
