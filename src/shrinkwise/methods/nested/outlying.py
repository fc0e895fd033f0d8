"""Find the share of units that are far from their group, and refit so that they lose their pull."""

from dataclasses import replace
from functools import partial

import numpy as np

from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.methods.nested.climb import Objective, Summit, climb
from shrinkwise.rules.nested import Effects, Nesting

_MOST_SHARE = 0.2
_MOST_ROUNDS = 5
# In deviance.
_TOLERANCE = 0.05


def first_share(count: int) -> float:
    """About one unit in the table, and less in a small one."""
    return 1 / (count + 200)


def with_tail(objective: Objective, summit: Summit, count: int) -> Plan[tuple[Objective, Summit]]:
    """Count and refit in turn, until a count finds few more. A table with none is not refitted."""
    nesting, known = replace(objective.nesting, outlying=first_share(count)), 0.0
    for _ in range(_MOST_ROUNDS):
        fit = summit.fit
        found = yield partial(_count, nesting, fit)
        if found < 1.2 * known + 0.9:
            break
        nesting, known = replace(nesting, outlying=min(found / count, _MOST_SHARE)), found
        variances = np.array([fit.unit_variance, fit.group_variance])
        summit = yield from climb(
            replace(objective, nesting=nesting), variances, fit.coefficients, fit.effects[:-1], _TOLERANCE
        )
    return replace(objective, nesting=nesting), summit


def _count(nesting: Nesting, fit: Effects, rows: Rows) -> float:
    return float(nesting.tail(rows, *nesting.prior(fit, rows)).chance.sum())
