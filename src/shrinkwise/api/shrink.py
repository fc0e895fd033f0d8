"""`shrink`, `combine` and `fit_model`.

`find_method` has a line for each method, which leads to its estimator in `shrinkwise.estimators`.
"""

from collections.abc import Sequence
from typing import Any, Literal

from shrinkwise.api.fitting import Request
from shrinkwise.api.model import Model
from shrinkwise.api.options import FITTED, Bounds, MethodName, RegressionName, Sizes, Target
from shrinkwise.api.regress import named_request
from shrinkwise.api.result import Result
from shrinkwise.errors import InputError
from shrinkwise.methods.registry import find_method
from shrinkwise.observations.base import Observed
from shrinkwise.observations.places import Near
from shrinkwise.tables.columns import Column


def shrink(
    observed: Observed,
    data: Any = None,
    *,
    method: MethodName = "auto",
    toward: Target | Column = FITTED,
    covariates: Any = None,
    categories: Sequence[str] | None = None,
    within: Column = None,
    factors: Any = None,
    over: Column = None,
    near: Near = None,
    by: Column = None,
    sizes: Sizes | None = None,
    loss_weights: Column = None,
    skip: Column = None,
    level: float = 0.95,
    per: float | None = None,
    bounds: Bounds | None = None,
    max_move: float | None = None,
    total: Literal["raw"] | Column = None,
    total_weights: Column = None,
    total_by: Column = None,
) -> Result:
    """Give each row a better estimate, by borrowing from the others.

    Wherever an option is a column, it may be the name of one in `data`, or an array.

    Parameters
    ----------
    observed : Normal, Binomial, Poisson, Grouped, ...
        What was observed.
    data : table, optional
        A pandas, Polars or Arrow table, or a dict of columns, if any argument names a column.
    method : str
        "auto" suits any table. The others are the classical estimators, each a short function in
        `shrinkwise.estimators`. With `within`, `factors`, `over` or `near`, the choices are "auto", "reml",
        "ml" and "naive".
    toward : {"fitted", "ols", "wls"}, number or column
        The target. "fitted" is the method's own choice.
    covariates : column names, dict of arrays or 2-D array, optional
        What predicts the true values. Text means categories. The intercept is added.
    categories : column names, optional
        Covariates that hold codes, not amounts.
    within : column, optional
        Groups that the rows are nested in, and that are themselves shrunk; with `over`, the units that are
        followed through time. Several columns are one label.
    factors : column names, dict of arrays or 2-D array, optional
        Categories whose effects are themselves shrunk, nested or crossed. Integers are codes.
    over : column, optional
        Each row's time: numbers, dates, or text such as 2024-12-31, evenly spaced or not. Without `within`
        the rows are one series. A row with nothing observed is a forecast.
    near : two columns, LatLon or Neighbours, optional
        Each row's place: on a plane, on the Earth, or in an area that has neighbours.
    by : column, optional
        Groups that each get a separate fit. Several columns are one label.
    sizes : {"fixed", "adaptive"}, optional
        How the sample sizes and standard errors came about. "fixed": without a look at the results, so a
        trend with them is real. "adaptive": they followed this table's own observations and nothing else,
        so there is no trend. Left out, the answer is safe in both cases.
    loss_weights : column, optional
        How much each row's error matters.
    skip : column, optional
        Why a row stays out of the fit: "total" if it is the total of others, "bound" if only a bound on it
        is known, and missing for the rest. Such a row keeps its raw value, and has that word as its status.
    level : float
        The coverage of the intervals.
    per : float, optional
        For counts, report rates per so many, such as 100_000.
    bounds : (low, high), optional
        The least and greatest possible values; None for an open end.
    max_move : float, optional
        The farthest that a row may move, in its own standard errors.
    total, total_weights, total_by : optional
        A known total that the weighted estimates must add up to, overall or in each group. See
        `Result.adding_up_to`.

    Returns
    -------
    Result

    References
    ----------
    Efron & Morris (1975), Data analysis using Stein's estimator and its generalizations, JASA 70.
    Xie, Kou & Brown (2012), SURE estimates for a heteroscedastic hierarchical model, JASA 107.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> fit = sw.shrink(sw.Normal([2.0, -1.0, 0.5, 4.0], se=[1, 1, 2, 3]), method="ure", toward=0)
    >>> fit.estimate.round(2)
    array([ 1. , -0.5,  0.1,  0.4])
    """
    return Request.of(find_method(method), locals()).result(data)


def combine(
    observed: Observed,
    biased: Column,
    data: Any = None,
    *,
    method: MethodName = "auto",
    biased_se: Column = None,
    error_covariance: Column = None,
    covariates: Any = None,
    categories: Sequence[str] | None = None,
    within: Column = None,
    factors: Any = None,
    over: Column = None,
    near: Near = None,
    by: Column = None,
    sizes: Sizes | None = None,
    loss_weights: Column = None,
    skip: Column = None,
    level: float = 0.95,
    per: float | None = None,
    bounds: Bounds | None = None,
    max_move: float | None = None,
    total: Literal["raw"] | Column = None,
    total_weights: Column = None,
    total_by: Column = None,
) -> Result:
    """Improve unbiased estimates with others that may be biased.

    Parameters
    ----------
    observed, data, method
        As for `shrink`.
    biased : column, list of column names or dict of arrays
        One or more estimates that may be biased, such as a model's predictions.
    biased_se : column, or one for each biased estimate, optional
        Their standard errors. Only the method "inverse-variance" needs them.
    error_covariance : column, optional
        The covariance of each row's two errors, if they were made from the same sample.
    covariates, categories, within, factors, over, near, by, sizes, loss_weights, skip
        As for `shrink`.
    level, per, bounds, max_move, total, total_weights, total_by
        As for `shrink`.

    Returns
    -------
    Result

    References
    ----------
    Green & Strawderman (1991), A James-Stein type estimator for combining unbiased and possibly biased
    estimators, JASA 86.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> plots, lidar = sw.Normal([10.0, 14.0, 8.0, 12.0], se=1), [11.0, 13.0, 9.0, 11.0]
    >>> sw.combine(plots, lidar, method="inverse-variance", biased_se=1).estimate
    array([10.5, 13.5,  8.5, 11.5])
    """
    if biased is None:
        raise InputError("combine needs a biased estimate")
    return Request.of(find_method(method), locals()).result(data)


def fit_model(
    observed: Observed,
    data: Any = None,
    *,
    method: MethodName | RegressionName = "auto",
    toward: Target | Column = FITTED,
    biased: Column = None,
    biased_se: Column = None,
    error_covariance: Column = None,
    covariates: Any = None,
    categories: Sequence[str] | None = None,
    within: Column = None,
    factors: Any = None,
    over: Column = None,
    near: Near = None,
    by: Column = None,
    sizes: Sizes | None = None,
    loss_weights: Column = None,
    skip: Column = None,
    level: float = 0.95,
    per: float | None = None,
    bounds: Bounds | None = None,
    max_move: float | None = None,
    total: Literal["raw"] | Column = None,
    total_weights: Column = None,
    total_by: Column = None,
    prior_mean: Any = None,
    prior_covariance: Any = None,
    intercept: bool = True,
) -> Model:
    """Fit a table that may be lazy, or larger than memory.

    Parameters
    ----------
    observed, toward
        As for `shrink`.
    data : table or Batches, optional
        Any table that `shrink` takes, or a lazy one of Polars, DuckDB, Dask or Spark.
    method : str
        Those of `shrink`, or "regress" and "regress-monotone" for the two of `regress`.
    biased, biased_se, error_covariance
        As for `combine`.
    covariates, categories, within, factors, over, near, by, sizes, loss_weights, skip
        As for `shrink`.
    level, per, bounds, max_move
        As for `shrink`.
    total, total_weights, total_by : optional
        As for `shrink`, which holds the named columns in memory. The model keeps the adjustment: its own
        rows add up to the total, and other rows are moved by the same rule.
    prior_mean, prior_covariance, intercept
        As for `regress`.

    Returns
    -------
    Model

    Examples
    --------
    >>> import shrinkwise as sw
    >>> hits, players = sw.Binomial("hits", "at_bats"), sw.demo.players().lazy()
    >>> model = sw.fit_model(hits, players, covariates=["position"])
    >>> "shrunk" in model.transform(hits, players).collect().columns
    True
    """
    return named_request(method, locals()).model(data)
