"""Find the share of units that are far from their group, and refit so that they lose their pull."""

from dataclasses import replace
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.methods.nested.climb import Objective, Summit, climb
from shrinkwise.rules.nested import Effects, Nesting

_MOST_SHARE = 0.2
_MOST_ROUNDS = 5
# In deviance a row. Reweighting converges slowly, and each step is a pass.
_TOLERANCE = 3e-4


def first_share(count: int) -> float:
    """About one of `count`, and less if they are few."""
    return 1 / (count + 200)


def with_tail(objective: Objective, summit: Summit, count: int) -> Plan[tuple[Objective, Summit]]:
    """Find the share and refit in turn, until the share stops growing. A table with none is not refitted."""
    shares = np.geomspace(first_share(count), _MOST_SHARE, 40)
    nesting, known = replace(objective.nesting, outlying=float(shares[0])), 0.0
    for _ in range(_MOST_ROUNDS):
        fit = summit.fit
        counts = yield partial(_counts, nesting, fit, shares)
        # The likeliest share is the one that finds as many as it expects.
        found = float(counts[np.flatnonzero(counts >= shares * count).max(initial=0)])
        if found < 2 * known + 0.9:
            break
        nesting, known = replace(nesting, outlying=min(found / count, _MOST_SHARE)), found
        start = np.array([fit.unit_variance, fit.group_variance]), fit.coefficients, fit.effects[:-1]
        summit = yield from climb(replace(objective, nesting=nesting), *start, _TOLERANCE * count)
    return replace(objective, nesting=nesting), summit


def _counts(nesting: Nesting, fit: Effects, shares: Array, rows: Rows) -> Array:
    """How many rows would be in the tail, if each of `shares` were its chance."""
    chance = nesting.tail(rows, *nesting.prior(fit, rows)).chance[:, None]
    reweighted = chance * (shares / (1 - shares)) * (1 / nesting.outlying - 1)
    return (reweighted / (reweighted + 1 - chance)).sum(axis=0)
