"""The best that a class of rules could have done."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from shrinkwise.api.fitting import Request
from shrinkwise.api.options import FITTED, Bounds, RegressionName, Target, given_options
from shrinkwise.api.regress import REGRESSIONS, named_request
from shrinkwise.api.result import Result
from shrinkwise.core.plan import Plan
from shrinkwise.errors import InputError, unknown
from shrinkwise.methods.oracle import conjugate_oracle, monotone_oracle
from shrinkwise.methods.problem import Fit, Problem
from shrinkwise.observations.base import Observed
from shrinkwise.rules.base import Rule
from shrinkwise.tables.columns import Column

_MEANS: dict[str, Fit] = {"ure": conjugate_oracle, "ure-monotone": monotone_oracle}
ORACLES = (*_MEANS, *REGRESSIONS)


def oracle(
    observed: Observed,
    truth: Column,
    data: Any = None,
    *,
    method: Literal["ure", "ure-monotone"] | RegressionName = "ure",
    toward: Target | Column = FITTED,
    biased: Column = None,
    biased_se: Column = None,
    error_covariance: Column = None,
    covariates: Any = None,
    categories: Sequence[str] | None = None,
    by: Column = None,
    loss_weights: Column = None,
    skip: Column = None,
    level: float = 0.95,
    per: float | None = None,
    bounds: Bounds | None = None,
    max_move: float | None = None,
    prior_mean: Any = None,
    prior_covariance: Any = None,
    intercept: bool = True,
) -> Result:
    """Find the member of a class of rules whose estimates are closest to `truth` in squared error.

    No rule of the class that sees only the data can do better, so this is a yardstick for simulations.

    Parameters
    ----------
    observed, data
        As for `shrink`.
    truth : column
        Each row's true value.
    method : {"ure", "ure-monotone", "regress", "regress-monotone"}
        The class: the rules that this method of `shrink` or `regress` chooses from.
    toward, covariates, categories, by, loss_weights, skip, level, per, bounds, max_move
        As for `shrink`.
    biased, biased_se, error_covariance
        As for `combine`.
    prior_mean, prior_covariance, intercept
        As for `regress`.

    Returns
    -------
    Result

    Examples
    --------
    >>> import shrinkwise as sw
    >>> sw.oracle(sw.Normal([2.0, -4.0, 6.0], se=1), truth=[1, -2, 3], toward=0).estimate.round(2)
    array([ 1., -2.,  3.])
    """
    return oracle_request(method, locals()).result(data)


def oracle_request(name: str, arguments: Mapping[str, Any]) -> Request:
    if not isinstance(name, str) or name not in ORACLES:
        raise unknown("class of rules", name, ORACLES)
    if arguments["truth"] is None:
        raise InputError("an oracle needs the true values")
    if name in REGRESSIONS and "toward" in given_options(arguments):
        raise InputError("a regression is shrunk toward prior_mean, so toward can't be given")
    asked = named_request(name, arguments)
    fit = partial(_knowing_every_truth, _MEANS.get(name, asked.method.fit))
    return replace(asked, method=replace(asked.method, name=f"oracle-{name}", fit=fit))


def _knowing_every_truth(fit: Fit, problem: Problem) -> Plan[Rule]:
    if missing := (yield lambda rows: int(np.isnan(np.asarray(rows.truth)).sum())):
        raise InputError(
            f"truth is missing in {missing:,} of the observed rows; fill it in, or leave them out"
        )
    return (yield from fit(problem))
