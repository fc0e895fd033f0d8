"""One variance for every unit's observations."""

import math
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.models.variances import VariancePrior, fit_variances


def pool_variances() -> Plan[VariancePrior]:
    """Average the units' variances by their degrees of freedom, where those are known."""
    squares, df = yield _sums
    return VariancePrior(squares / df, math.inf, df) if df else (yield from fit_variances())


def bound_variance() -> Plan[VariancePrior]:
    """When no row says how noisy it is, all the scatter between the rows might be noise."""

    def sums(about: float, rows: Rows) -> Array:
        seen = np.isfinite(rows.value + rows.noise)
        size = np.ones(len(rows)) if rows.size is None else np.nan_to_num(rows.size, nan=1)
        size, offset = size[seen], rows.value[seen] - about
        return np.array([len(size), size.sum(), size @ offset, size @ offset**2])

    count, size, total, squares = yield partial(sums, 0)
    scatter = (yield partial(sums, total / (size or 1)))[3]
    # Equal values show no scatter either, so their error may be as large as they are.
    variance = scatter / (count - 1) if scatter > 1e-28 * squares else squares / max(count, 1) or 1
    return VariancePrior(float(variance), math.inf, max(float(count) - 1, 1))


def _sums(rows: Rows) -> tuple[float, float]:
    if rows.df is None or rows.size is None:
        return 0, 0
    squares = rows.df * rows.noise * rows.size
    seen = np.isfinite(squares) & np.isfinite(rows.value)
    return float(squares.sum(where=seen)), float(rows.df.sum(where=seen))
