"""One variance for every unit's observations, as credibility theory and the analysis of variance assume."""

import math

import numpy as np

from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.models.variances import VariancePrior, fit_variances


def pool_variances() -> Plan[VariancePrior]:
    """Average the units' variances by their degrees of freedom, where those are known."""
    squares, df = yield _sums
    return VariancePrior(squares / df, math.inf, df) if df else (yield from fit_variances())


def _sums(rows: Rows) -> tuple[float, float]:
    if rows.df is None or rows.size is None:
        return 0, 0
    squares = rows.df * rows.noise * rows.size
    seen = np.isfinite(squares) & np.isfinite(rows.value)
    return float(squares.sum(where=seen)), float(rows.df.sum(where=seen))
