"""The rule that doesn't shrink."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.design import Coefficients
from shrinkwise.core.rows import Rows
from shrinkwise.families import Family
from shrinkwise.families.special import special
from shrinkwise.posterior import Posterior
from shrinkwise.rules.base import Inference, Rule


def raw_se(family: Family, rows: Rows) -> Array:
    """From the unbiased variance, but with half an event added so that no count looks exact."""
    _, v1, v2 = family.coefficients
    mean = (rows.value + rows.noise * v1 / 2) / (1 + max(-v2, 0) * rows.noise)
    return np.sqrt(family.variance(mean) * (rows.noise / (1 + max(v2, 0) * rows.noise)))


@dataclass(frozen=True)
class RawRule(Rule):
    """Each row keeps its value, with the posterior of Jeffreys' prior. A row with no value gets `pooled`."""

    family: Family
    pooled: Rule | None = None

    def estimate(self, rows: Rows) -> Array:
        return rows.value

    def infer(self, rows: Rows) -> Inference:
        posterior = Posterior.single(self.family, *self.family.raw_moments(rows.value, rows.noise))
        return Inference(posterior, self.prior(rows).mean, 0, 1, sensitivity=0, se=raw_se(self.family, rows))

    def published_interval(self, rows: Rows, level: float) -> tuple[Array, Array] | None:
        """Jeffreys' interval, even where its posterior has no variance; with `df`, that is Student's."""
        if rows.df is None:
            quantile = partial(self.family.raw_quantile, value=rows.value, noise=rows.noise)
            return quantile((1 - level) / 2), quantile((1 + level) / 2)
        if not self.family.has_constant_variance:
            return None
        df, which = np.unique(rows.df, return_inverse=True)
        reach = special().stdtrit(np.maximum(df, 0.5), (1 + level) / 2)[which] * np.sqrt(rows.noise)
        return rows.value - reach, rows.value + reach

    def prior(self, rows: Rows) -> Posterior:
        unknown = np.full(len(rows), np.nan)
        return self.pooled.prior(rows) if self.pooled else Posterior.single(self.family, unknown, unknown)

    def true_variance(self) -> float:
        return self.pooled.true_variance() if self.pooled else np.nan

    def coefficients(self) -> Coefficients | None:
        return self.pooled.coefficients() if self.pooled else None
