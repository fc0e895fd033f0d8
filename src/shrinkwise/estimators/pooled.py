"""Complete pooling: b = 1, so that every row gets the regression."""

import numpy as np

from shrinkwise.estimators.shrinkage import Solution, precisions
from shrinkwise.summaries.bins import Bins


def ols(bins: Bins) -> Solution:
    return Solution.constant(bins, 1.0, np.ones_like(bins.noise), tuned=0)


def wls(bins: Bins) -> Solution:
    return Solution.constant(bins, 1.0, precisions(bins), tuned=0)
