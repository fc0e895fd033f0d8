"""The joint error of the rows' sums of terms, for draws, totals and lifts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.posterior.shared import Loadings
from shrinkwise.prior.terms.base import Independent
from shrinkwise.prior.terms.layout import at_rows
from shrinkwise.prior.terms.system import System

# Rows × draws, at one time.
_BLOCK = 2**22
# Where covariances have no formula, they come from this many draws, or from fewer if the rows are very many.
_DRAWS = 500


@dataclass(frozen=True)
class JointError:
    system: System

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """Draw a table from the model, and see how far its fit is from its truth."""
        system, layout = self.system, self.system.layout
        errors, step = np.empty((count, layout.count)), max(_BLOCK // layout.count, 1)
        for start in range(0, count, step):
            size = min(step, count - start)
            border = np.zeros((layout.border.width, size))
            border[layout.coefficients] = (
                rng.standard_normal((size, len(system.ridge))) / system.ridge**0.5
            ).T
            truth = layout.border_spread(border)
            for term, covariance in zip(layout.terms, system.covariances, strict=True):
                truth += at_rows(term, covariance.variance**0.5 * covariance.correlation.draw(rng, size))
            weights = system.weights[:, None]
            weighted = weights * truth + np.sqrt(weights) * rng.standard_normal(truth.shape)
            errors[start : start + size] = (truth - system.fit(weighted, 0.02)).T
        return errors

    def variance_of_sum(self, weights: Array) -> float:
        return max(float(weights @ self.system.fit(weights[:, None])[:, 0]), 0)

    def covariance(self, first: Codes, second: Codes) -> Array:
        system = self.system
        if np.array_equal(first, second):
            return self._variances[first]
        finest = (system.covariances[k].correlation for k in system.layout.nests[0].terms[:1])
        if system.is_exact and all(isinstance(each, Independent) for each in finest):
            return system.first.covariance(first, second)
        return self._sampled.covariance(first, second)

    @cached_property
    def _variances(self) -> Array:
        return self.system.variance / (1 + self.system.weights * self.system.variance)

    @cached_property
    def _sampled(self) -> Loadings:
        count = int(np.clip(8 * _BLOCK // self.system.layout.count, 16, _DRAWS))
        draws = self.draw(np.random.default_rng(0), count)
        return Loadings((draws * np.sqrt(self._variances / (np.vecdot(draws.T, draws.T) + 1e-300))).T)
