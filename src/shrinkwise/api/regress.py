"""Shrink the coefficients of a regression."""

from functools import partial
from typing import Any

from shrinkwise.api.fitting import Bounds, Request
from shrinkwise.api.model import Result
from shrinkwise.errors import InputError, quoted, unknown
from shrinkwise.methods.registry import Method
from shrinkwise.methods.regression.fit import fit_regression
from shrinkwise.methods.regression.prior import PriorOptions
from shrinkwise.methods.regression.shrinkage import conjugate, monotone
from shrinkwise.observations.base import Observed, number
from shrinkwise.observations.layout import Layout
from shrinkwise.tables.columns import Column

_CLASSES = {"ure": ("regress", conjugate), "ure-monotone": ("regress-monotone", monotone)}
REGRESSIONS = {name: method for method, (name, _) in _CLASSES.items()}
"""Outside `regress` its two methods have names of their own, since `shrink` has a "ure" too."""


def regress(
    observed: Observed,
    data: Any = None,
    *,
    covariates: Any,
    method: str = "ure",
    prior_mean: Any = None,
    prior_covariance: Any = None,
    intercept: bool = True,
    **options: Any,
) -> Result:
    """Fit a regression whose coefficients are shrunk toward a prior mean (Kou & Yang 2017, Model II).

    Each row's estimate is the regression's prediction. Where rows differ by more than their covariates
    explain, `shrink` with the same covariates suits better.

    Parameters
    ----------
    method
        "ure" tunes the scale of the prior covariance. "ure-monotone" allows any shrinkage that is greater
        where the data are weaker.
    prior_mean
        0 by default. A number for every slope, an array, a dict by coefficient name, or "fitted",
        which always gives ordinary least squares.
    prior_covariance
        Up to a factor: a matrix, or its diagonal as an array, a dict or a number. By default each slope's
        variance is 1 over that of its covariate, so units don't matter. The intercept is not shrunk
        unless it has an entry here, before those of the slopes.
    options
        `categories`, `by`, `level`, `per` and `bounds`, as for `shrink`.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> fit = sw.regress(sw.Normal([1.0, 2.0, 4.0, 5.0], se=1), covariates={"dose": [0, 1, 2, 3]})
    >>> round(fit.coefficients["dose"], 3)  # Least squares gives 1.4.
    1.257
    """
    prior = {"prior_mean": prior_mean, "prior_covariance": prior_covariance, "intercept": intercept}
    return regression_request(observed, covariates=covariates, method=method, **prior, **options).result(data)


def regression_request(
    observed: Observed,
    *,
    covariates: Any = None,
    method: str = "ure",
    prior_mean: Any = None,
    prior_covariance: Any = None,
    intercept: bool = True,
    categories: Any = None,
    by: Column = None,
    truth: Column = None,
    level: float = 0.95,
    per: float | None = None,
    bounds: Bounds | None = None,
    max_move: float | None = None,
    **others: Any,
) -> Request:
    if others:
        raise InputError(f"regress has no option {quoted(others)}")
    if not isinstance(method, str) or method not in _CLASSES:
        raise unknown("method for regress", method, _CLASSES)
    layout = Layout(observed, covariates=covariates, categories=categories, by=by, truth=truth)
    if not layout.has_covariates:
        raise InputError("regress needs covariates; without any, use shrink")
    name, choose = _CLASSES[method]
    scale = 1 if per is None else number(per, "per")
    fit = partial(fit_regression, choose, PriorOptions(prior_mean, prior_covariance, bool(intercept), scale))
    return Request(Method(name, fit), layout, level, per, bounds, max_move)
