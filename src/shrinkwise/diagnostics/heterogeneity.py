"""Q, I² and an interval for τ², from a result's rows. They don't depend on how the rows were shrunk."""

from functools import partial

import numpy as np

from shrinkwise.core.plan import Plan, run, scan_rows
from shrinkwise.core.rows import Rows
from shrinkwise.errors import unknown
from shrinkwise.estimators.dersimonian_laird import dersimonian_laird
from shrinkwise.estimators.heterogeneity import Heterogeneity
from shrinkwise.estimators.likelihood import ml, reml
from shrinkwise.estimators.shrinkage import Conjugate, Estimator
from shrinkwise.methods.linear.fitting import fit_on_bins
from shrinkwise.methods.problem import Problem, TooFewRows
from shrinkwise.models.fitting import complete, informative
from shrinkwise.models.group import moderated
from shrinkwise.models.table import TableModel
from shrinkwise.summaries.overview import Overview, find_design

_OWN_TAU_SQUARED: dict[str, Estimator] = {"reml": reml, "ml": ml}


@np.errstate(all="ignore")
def heterogeneity(
    fitted: TableModel, rows: Rows, level: float, group: str | None = None
) -> Heterogeneity | None:
    """Of all the rows, or of one `by` group. None unless there are enough estimates with errors."""
    settings, model = fitted.settings, fitted.overall
    if group is not None:
        if rows.by is None or (group := str(group)) not in fitted.groups:
            raise unknown("group", group, fitted.groups)
        model, rows = fitted.groups[group], rows[np.flatnonzero(rows.by.locate(np.array([group])) == 0)]
    if not settings.family.has_constant_variance or rows.has_structure or not len(rows):
        return None
    # A variance that was found to follow the mean is no variance of a row's own, so the stated ones serve.
    is_constant = model.family(settings.family).has_constant_variance
    rows = complete(informative(moderated(model.noise if is_constant else None, rows)))
    estimator = _OWN_TAU_SQUARED.get(
        settings.method, partial(dersimonian_laird, family=settings.family, mean=0)
    )

    def plan() -> Plan[Heterogeneity]:
        overview = yield Overview.of
        problem = Problem(settings.family, settings.toward, overview, (yield from find_design(overview)))
        found = yield from fit_on_bins(problem, estimator)
        assert isinstance(found.solution.shrinkage, Conjugate)
        return Heterogeneity.of(found.bins, float(found.solution.shrinkage.spread), level)

    try:
        return run(plan(), partial(scan_rows, rows)) if len(rows) else None
    except TooFewRows:
        return None
