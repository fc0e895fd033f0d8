"""Risks in closed form, for an unbiased estimate X combined with a biased estimate Y.

Each of `p` units has X ~ N(θ, se²) and, independently, Y ~ N(θ + η, biased_se²): Green & Strawderman (1991).
Risk depends on η only through its root mean square, `bias`; pass an array of them to get a curve.
For shrinkage toward a fixed point, set `biased_se=0` and let `bias` be the point's distance from θ.

Every risk is a mean squared error per unit, like `Result.risk`. That of X alone is se².
"""

import numpy as np
from numpy.typing import ArrayLike

from shrinkwise.core.arrays import Array
from shrinkwise.errors import InputError


def inverse_variance_risk(bias: ArrayLike, *, se: float = 1, biased_se: float = 1) -> Array:
    """The risk of weighting X and Y by their precisions: the least if Y is unbiased, but unbounded.

    Parameters
    ----------
    bias : float or array
        The root mean square of Y's bias.
    se, biased_se : float
        The standard errors of X and of Y.

    Returns
    -------
    array

    Examples
    --------
    >>> import shrinkwise as sw
    >>> sw.theory.inverse_variance_risk([0, 1, 5]).round(3)
    array([0.5 , 0.75, 6.75])
    """
    weight, drift = _standardise(bias, se, biased_se)
    return se**2 * (1 - weight + weight * drift)


def break_even_bias(*, se: float = 1, biased_se: float = 1) -> float:
    """The bias beyond which weighting by precision is worse than X alone.

    Parameters
    ----------
    se, biased_se : float
        The standard errors of X and of Y.

    Returns
    -------
    float

    Examples
    --------
    >>> import shrinkwise as sw
    >>> sw.theory.break_even_bias(se=3, biased_se=4)
    5.0
    """
    _standardise(0, se, biased_se)
    return float(np.hypot(se, biased_se))


def best_linear_shrinkage(bias: ArrayLike, *, se: float = 1, biased_se: float = 1) -> Array:
    """The weight on Y that one would choose knowing the bias. James-Stein estimates it.

    Parameters
    ----------
    bias : float or array
        The root mean square of Y's bias.
    se, biased_se : float
        The standard errors of X and of Y.

    Returns
    -------
    array

    Examples
    --------
    >>> import shrinkwise as sw
    >>> sw.theory.best_linear_shrinkage([0, 1, 5]).round(3)
    array([0.5  , 0.333, 0.037])
    """
    weight, drift = _standardise(bias, se, biased_se)
    return weight / (1 + drift)


def best_linear_risk(bias: ArrayLike, *, se: float = 1, biased_se: float = 1) -> Array:
    """The risk with `best_linear_shrinkage`, which James-Stein's approaches as p grows.

    Parameters
    ----------
    bias : float or array
        The root mean square of Y's bias.
    se, biased_se : float
        The standard errors of X and of Y.

    Returns
    -------
    array

    Examples
    --------
    >>> import shrinkwise as sw
    >>> sw.theory.best_linear_risk([0, 1, 5]).round(3)
    array([0.5  , 0.667, 0.963])
    """
    return se**2 * (1 - best_linear_shrinkage(bias, se=se, biased_se=biased_se))


def james_stein_unclipped_risk(p: int, bias: ArrayLike, *, se: float = 1, biased_se: float = 1) -> Array:
    """The risk of X − (p−2) se² (X−Y)/‖X−Y‖². It is below se² at any bias.

    Parameters
    ----------
    p : int
        The number of units, 3 or more.
    bias : float or array
        The root mean square of Y's bias.
    se, biased_se : float
        The standard errors of X and of Y.

    Returns
    -------
    array

    Examples
    --------
    >>> import shrinkwise as sw
    >>> sw.theory.james_stein_unclipped_risk(25, [0, 1, 5]).round(3)
    array([0.54 , 0.696, 0.968])
    """
    weight, drift = _standardise(bias, se, biased_se)
    return se**2 * (1 - weight * _inverse_distance(p, drift) * (p - 2) / p)


def james_stein_bound(p: int, bias: ArrayLike, *, se: float = 1, biased_se: float = 1) -> Array:
    """An upper bound on both James-Stein risks, by Jensen's inequality. Unclipped, it is met at bias 0.

    Parameters
    ----------
    p : int
        The number of units, 3 or more.
    bias : float or array
        The root mean square of Y's bias.
    se, biased_se : float
        The standard errors of X and of Y.

    Returns
    -------
    array

    Examples
    --------
    >>> import shrinkwise as sw
    >>> sw.theory.james_stein_bound(25, [0, 1, 5]).round(3)
    array([0.54 , 0.702, 0.968])
    """
    _check_units(p)
    weight, drift = _standardise(bias, se, biased_se)
    return se**2 * (1 - weight * (p - 2) ** 2 / (p * (p * drift + p - 2)))


def james_stein_risk(p: int, bias: ArrayLike, *, se: float = 1, biased_se: float = 1) -> Array:
    """The risk of James-Stein with its shrinkage clipped at 1, so that it never passes Y.

    Parameters
    ----------
    p : int
        The number of units, 3 or more.
    bias : float or array
        The root mean square of Y's bias.
    se, biased_se : float
        The standard errors of X and of Y.

    Returns
    -------
    array

    Examples
    --------
    >>> import shrinkwise as sw
    >>> sw.theory.james_stein_risk(25, [0, 1, 5]).round(3)
    array([0.539, 0.696, 0.968])
    """
    from scipy import stats

    unclipped = james_stein_unclipped_risk(p, bias, se=se, biased_se=biased_se)
    weight, drift = _standardise(bias, se, biased_se)
    # s = ‖X−Y‖²/Var(X−Y) is χ² on p + 2k df, with k Poisson. Clipping acts where s < edge, and there it
    # adds s/weight − 2p + (p−2) edge/s to Stein's estimate of the total risk, in units of se².
    edge = (p - 2) * weight
    k = np.arange(50 + 10 * np.sqrt(p))  # With more df than these, s is never below the edge.
    df = p + 2 * k
    added = (
        df / weight * stats.chi2.cdf(edge, df + 2)
        - 2 * p * stats.chi2.cdf(edge, df)
        + (p - 2) * edge / (df - 2) * stats.chi2.cdf(edge, df - 2)
    )
    return unclipped + se**2 / p * stats.poisson.pmf(k, p * drift[..., None] / 2) @ added


def reversed_james_stein_risk(p: int, bias: ArrayLike, *, se: float = 1, biased_se: float = 1) -> Array:
    """The risk of shrinking Y toward X instead, unclipped. Far from X it stays at Y, so it is unbounded.

    Parameters
    ----------
    p : int
        The number of units, 3 or more.
    bias : float or array
        The root mean square of Y's bias.
    se, biased_se : float
        The standard errors of X and of Y.

    Returns
    -------
    array

    Examples
    --------
    >>> import shrinkwise as sw
    >>> sw.theory.reversed_james_stein_risk(25, [0, 1, 5]).round(3)
    array([ 0.54 ,  1.072, 24.255])
    """
    weight, drift = _standardise(bias, se, biased_se)
    gain = (1 - weight) * (2 - (1 + weight) * _inverse_distance(p, drift)) * (p - 2) / p
    return se**2 / weight * (1 - weight + drift - gain)


def _standardise(bias: ArrayLike, se: float, biased_se: float) -> tuple[float, Array]:
    """X's share of the variance of X − Y, and the squared bias in units of that variance."""
    bias = np.asarray(bias, dtype=float)
    if not 0 < se < np.inf:
        raise InputError(f"se is {se}; it must be a finite number above 0")
    if not 0 <= biased_se < np.inf:
        raise InputError(f"biased_se is {biased_se}; it must be a finite number, 0 or more")
    if not np.isfinite(bias).all():
        raise InputError(f"bias holds {bias[~np.isfinite(bias)][0]}; every bias must be finite")
    distance_se = float(np.hypot(se, biased_se))
    return (se / distance_se) ** 2, np.asarray((bias / distance_se) ** 2)


def _inverse_distance(p: int, drift: Array) -> Array:
    """The mean of (p−2) Var(X−Y)/‖X−Y‖²: 1 with no bias, falling to 0."""
    from scipy.special import hyp1f1

    _check_units(p)
    return hyp1f1(1, p / 2, -p * drift / 2)


def _check_units(p: int) -> None:
    if not (p >= 3 and float(p).is_integer()):
        raise InputError(f"p is {p}; James-Stein needs a whole number of units, 3 or more")
