"""How much rows differ beyond their noise, in the terms of meta-analysis."""

from dataclasses import dataclass

from shrinkwise.core.arrays import Array
from shrinkwise.estimators.dersimonian_laird import residual_precision
from shrinkwise.estimators.shrinkage import precisions
from shrinkwise.families.special import special
from shrinkwise.summaries.bins import Bins


@dataclass(frozen=True)
class Heterogeneity:
    """How much the rows differ beyond their noise, about their mean, regression or given target.

    Attributes
    ----------
    q, df, p_value
        Cochran's Q, its degrees of freedom, and the probability of one as large if the rows didn't differ.
    i_squared
        From 0 to 1: the share of a typical row's variance that is true difference (Higgins & Thompson 2002).
    tau_squared
        The variance of the true values. For ratios, that of their logs.
    lower, upper, level
        Its Q-profile confidence interval (Viechtbauer 2007).

    Examples
    --------
    >>> import shrinkwise as sw
    >>> found = sw.shrink(sw.Normal([0, 2, 4], se=1), method="dersimonian-laird").heterogeneity()
    >>> round(found.q, 6), found.df, round(found.i_squared, 6), round(found.tau_squared, 6)
    (8.0, 2, 0.75, 3.0)
    """

    q: float
    df: int
    p_value: float
    i_squared: float
    tau_squared: float
    lower: float
    upper: float
    level: float

    @staticmethod
    def of(bins: Bins, tau_squared: float, level: float) -> "Heterogeneity":
        df = int(bins.rows) - bins.width

        def q(spreads: Array) -> Array:
            """Σr²/(A + τ²), which falls as τ² rises, and is χ² at the true τ²."""
            return bins.regress(precisions(bins, spreads[:, None])).squares / (bins.noise[0] + spreads)

        def limit(upper_tail: float) -> float:
            quantile = special().chdtri(df, upper_tail)
            widest = bins.widest_spread() * max(1, bins.rows / quantile)
            return float(bins.first_root(lambda spreads: q(spreads) - quantile, widest))

        cochran = max(float(q(0 * bins.noise[:1])[0]), 0)
        p_value = float(special().chdtrc(df, cochran))
        # Over a typical row's variance, which is df/tr P.
        ratio = float(tau_squared / bins.noise[0] * residual_precision(bins) / df)
        lower, upper = limit((1 - level) / 2), limit((1 + level) / 2)
        return Heterogeneity(cochran, df, p_value, ratio / (1 + ratio), tau_squared, lower, upper, level)
