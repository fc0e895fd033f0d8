"""Shrink the coefficients of a regression."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal

from shrinkwise.api.fitting import Request
from shrinkwise.api.options import Bounds, RegressionName, given_options
from shrinkwise.api.result import Result
from shrinkwise.errors import InputError, quoted, unknown
from shrinkwise.estimators.ure_coefficients import conjugate, monotone
from shrinkwise.methods.registry import Method, find_method
from shrinkwise.methods.regression.fit import fit_regression
from shrinkwise.methods.regression.prior import PriorOptions
from shrinkwise.observations.base import Observed, number
from shrinkwise.tables.columns import Column

PRIOR_OPTIONS = ("prior_mean", "prior_covariance", "intercept")
_NOT_FOR_REGRESSIONS = (
    *("toward", "biased", "biased_se", "error_covariance"),
    *("within", "factors", "over", "near", "sizes", "loss_weights"),
)
REGRESSIONS = {"regress": conjugate, "regress-monotone": monotone}
"""Outside `regress` its two methods have names of their own, since `shrink` has a "ure" too."""
_NAMES: dict[str, RegressionName] = {"ure": "regress", "ure-monotone": "regress-monotone"}


def regress(
    observed: Observed,
    data: Any = None,
    *,
    covariates: Any,
    method: Literal["ure", "ure-monotone"] = "ure",
    prior_mean: Any = None,
    prior_covariance: Any = None,
    intercept: bool = True,
    categories: Sequence[str] | None = None,
    by: Column = None,
    skip: Column = None,
    level: float = 0.95,
    per: float | None = None,
    bounds: Bounds | None = None,
    max_move: float | None = None,
    total: Literal["raw"] | Column = None,
    total_weights: Column = None,
    total_by: Column = None,
) -> Result:
    """Fit a regression whose coefficients are shrunk toward a prior mean.

    Each row's estimate is the regression's prediction. Where rows differ by more than their covariates
    explain, `shrink` with the same covariates suits better.

    Parameters
    ----------
    observed, data, covariates
        As for `shrink`.
    method : {"ure", "ure-monotone"}
        "ure" tunes the scale of the prior covariance. "ure-monotone" allows any shrinkage that is greater
        where the data are weaker.
    prior_mean : number, array, dict or "fitted", optional
        0 by default. A number for every slope, an array, a dict by coefficient name, or "fitted",
        which always gives ordinary least squares.
    prior_covariance : matrix, array, dict or number, optional
        Up to a factor: a matrix, or its diagonal as an array, a dict or a number. By default each slope's
        variance is 1 over that of its covariate, so units don't matter. The intercept is not shrunk
        unless it has an entry here, before those of the slopes.
    intercept : bool
        False for a regression through the origin.
    categories, by, skip, level, per, bounds, max_move, total, total_weights, total_by
        As for `shrink`.

    Returns
    -------
    Result

    References
    ----------
    Kou & Yang (2017), Optimal shrinkage estimation in heteroscedastic hierarchical linear models, Model II.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> fit = sw.regress(sw.Normal([1.0, 2.0, 4.0, 5.0], se=1), covariates={"dose": [0, 1, 2, 3]})
    >>> round(fit.coefficients["dose"], 3)  # Least squares gives 1.4.
    1.257
    """
    return named_request(regression_name(method), locals()).result(data)


def regression_name(method: str) -> RegressionName:
    if not isinstance(method, str) or method not in _NAMES:
        raise unknown("method for regress", method, _NAMES)
    return _NAMES[method]


def named_request(name: str, arguments: Mapping[str, Any]) -> Request:
    """The request for any method of `shrink` or `regress`."""
    options = given_options(arguments)
    mean, covariance, intercept = (options.pop(key, None) for key in PRIOR_OPTIONS)
    intercept, options["observed"] = intercept is None or bool(intercept), arguments["observed"]
    if str(name) not in REGRESSIONS:
        if mean is not None or covariance is not None or not intercept:
            raise InputError(f"{quoted(PRIOR_OPTIONS)} are for the methods {quoted(REGRESSIONS, ' and ')}")
        return Request.of(find_method(name), options)
    if others := [key for key in _NOT_FOR_REGRESSIONS if key in options]:
        raise InputError(f"regress has no option {quoted(others)}")
    prior = PriorOptions(mean, covariance, intercept, number(options.get("per", 1), "per"))
    request = Request.of(Method(name, partial(fit_regression, REGRESSIONS[name], prior)), options)
    if not request.layout.has_covariates:
        raise InputError("regress needs covariates; without any, use shrink")
    return request
