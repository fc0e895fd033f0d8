"""`shrink`, `combine` and `fit_model`."""

from collections.abc import Sequence
from typing import Any

from shrinkwise.api.fitting import FITTED, Bounds, Request
from shrinkwise.api.model import Model, Result
from shrinkwise.api.regress import REGRESSIONS, regression_request
from shrinkwise.errors import InputError, unknown
from shrinkwise.methods.registry import find_method
from shrinkwise.observations.base import Observed
from shrinkwise.observations.layout import Layout
from shrinkwise.tables.columns import Column


def shrink(
    observed: Observed,
    data: Any = None,
    *,
    method: str = "auto",
    toward: Column = FITTED,
    covariates: Any = None,
    categories: Sequence[str] | None = None,
    within: Column = None,
    by: Column = None,
    loss_weights: Column = None,
    level: float = 0.95,
    per: float | None = None,
    bounds: Bounds | None = None,
    max_move: float | None = None,
    total: Any = None,
    total_weights: Column = None,
    total_by: Column = None,
) -> Result:
    """Give each row a better estimate, by borrowing from the others.

    Parameters
    ----------
    observed
        What was observed: `Normal`, `Binomial`, `Poisson` and so on.
    data
        A pandas, Polars or Arrow table, if any argument names a column.
    method
        "auto" suits any table. The others are "npmle", "ure", "ure-monotone", "ml", "reml", "moments",
        "buhlmann-straub", "james-stein", "james-stein-unclipped", "minimax", "pooled" and "naive".
    toward
        "fitted" (the method's own choice), "ols", "wls", a number, an array or a column.
    covariates
        Column names, where text means categories, or a 2-D array. The intercept is added.
    categories
        Covariates that hold codes, not amounts.
    within
        Groups that the rows are nested in, and that are themselves shrunk.
    by
        Groups that each get a separate fit.
    loss_weights
        How much each row's error matters.
    level
        The coverage of the intervals.
    per
        For counts, report rates per so many, such as 100_000.
    bounds
        The least and greatest possible values; None for no bound.
    max_move
        The farthest that a row may move, in its own standard errors.
    total, total_weights, total_by
        A known total that the weighted estimates must add up to, overall or in each group. See
        `Result.adding_up_to`.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> fit = sw.shrink(sw.Normal([2.0, -1.0, 0.5, 4.0], se=[1, 1, 2, 3]), method="ure", toward=0)
    >>> fit.estimate.round(2)
    array([ 1. , -0.5,  0.1,  0.4])
    """
    layout = Layout(
        observed,
        toward,
        covariates=covariates,
        categories=categories,
        within=within,
        by=by,
        loss_weights=loss_weights,
    )
    result = Request(find_method(method), layout, level, per, bounds, max_move).result(data)
    return _with_total(result, total, total_weights, total_by)


def combine(
    observed: Observed,
    biased: Column,
    data: Any = None,
    *,
    method: str = "auto",
    biased_se: Column = None,
    error_covariance: Column = None,
    **options: Any,
) -> Result:
    """Improve unbiased estimates with others that may be biased (Green & Strawderman 1991).

    `biased` is an array or a column; several are a list of column names, or a dict of arrays.
    `biased_se` is needed only by method "inverse-variance". `error_covariance` is the covariance of each
    row's two errors, if they were made from the same sample. The other options are those of `shrink`.
    """
    if biased is None:
        raise InputError("combine needs a biased estimate")
    options |= {"biased": biased, "biased_se": biased_se, "error_covariance": error_covariance}
    known_total = [options.pop(name, None) for name in ("total", "total_weights", "total_by")]
    return _with_total(request(observed, method=method, **options).result(data), *known_total)


def _with_total(result: Result, total: Any, weights: Column, by: Column) -> Result:
    if total is None and not (weights is None and by is None):
        raise InputError('total_weights and total_by need the total itself, or total="raw"')
    return result if total is None else result.adding_up_to(total, weights=weights, by=by)


def fit_model(observed: Observed, data: Any = None, **options: Any) -> Model:
    """Fit a table that may be lazy or larger than memory, with the options of `shrink` or `combine`.

    The methods "regress" and "regress-monotone" take the options of `regress`.
    """
    if (method := str(options.get("method"))) in REGRESSIONS:
        options["method"] = REGRESSIONS[method]
        return regression_request(observed, **options).model(data)
    return request(observed, **options).model(data)


def request(
    observed: Observed,
    *,
    method: str = "auto",
    level: float = 0.95,
    per: float | None = None,
    bounds: Bounds | None = None,
    max_move: float | None = None,
    **columns: Column,
) -> Request:
    for name in columns.keys() - Layout.__match_args__:
        raise unknown(
            "option", name, [*Layout.__match_args__[1:-1], "method", "level", "per", "bounds", "max_move"]
        )
    if columns.get("biased") is not None and columns.get("toward", FITTED) is not FITTED:
        raise InputError("the biased estimate is the target, so toward can't be given too")
    return Request(find_method(method), Layout(observed, **columns), level, per, bounds, max_move)
