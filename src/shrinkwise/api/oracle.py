"""The best that a class of rules could have done."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from shrinkwise.api.fitting import FITTED
from shrinkwise.api.model import Result
from shrinkwise.api.regress import REGRESSIONS, regression_request
from shrinkwise.api.shrink import request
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
    method: str = "ure",
    toward: Column = FITTED,
    covariates: Any = None,
    **options: Any,
) -> Result:
    """Find the member of a class of rules whose estimates are closest to `truth` in squared error.

    No rule of the class that sees only the data can do better, so this is a yardstick for simulations.
    `method` names the class: "ure" or "ure-monotone", with the options of `shrink`; or "regress" or
    "regress-monotone", with those of `regress`.
    """
    if not isinstance(method, str) or method not in ORACLES:
        raise unknown("class of rules", method, ORACLES)
    if truth is None:
        raise InputError("an oracle needs the true values")
    options |= {"covariates": covariates, "truth": truth}
    if method in _MEANS:
        asked, fit = request(observed, method=method, toward=toward, **options), _MEANS[method]
    elif toward is FITTED:
        asked = regression_request(observed, method=REGRESSIONS[method], **options)
        fit = asked.method.fit
    else:
        raise InputError("a regression is shrunk toward prior_mean, so toward can't be given")
    informed = replace(asked.method, name=f"oracle-{method}", fit=partial(_knowing_every_truth, fit))
    return replace(asked, method=informed).result(data)


def _knowing_every_truth(fit: Fit, problem: Problem) -> Plan[Rule]:
    if missing := (yield lambda rows: int(np.isnan(np.asarray(rows.truth)).sum())):
        raise InputError(
            f"truth is missing in {missing:,} of the observed rows; fill it in, or leave them out"
        )
    return (yield from fit(problem))
