"""A mixture rule for many counts, whose intervals come from moments wherever those are enough."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.rows import Rows
from shrinkwise.core.storage import stored
from shrinkwise.rules.mixture import MixtureRule
from shrinkwise.rules.posterior import Posterior


@stored("moments-mixture")
@dataclass(frozen=True)
class MomentsRule(MixtureRule):
    """Searching a mixture of betas or gammas for a quantile costs twenty times what its mean does."""

    def _in_blocks(self, compute: Callable[[Rows], tuple[Array, ...]], rows: Rows) -> list[Array]:
        """Counts repeat, so work each distinct row out once."""
        if rows.covariates is not None or rows.target is not None or rows.size is not None:
            return super()._in_blocks(compute, rows)
        noises, which = np.unique(rows.noise, return_inverse=True)
        values, value = np.unique(rows.value, return_inverse=True)
        keys, same = np.unique(value * len(noises) + which, return_inverse=True)
        distinct = Rows(values[keys // len(noises)], noises[keys % len(noises)])
        return [column[same] for column in super()._in_blocks(compute, distinct)]

    def _ends(self, posterior: Posterior, level: float) -> tuple[Array, Array]:
        skewness, kurtosis = _skewness_and_kurtosis(posterior)
        z, sd = NormalDist().inv_cdf((1 + level) / 2), np.sqrt(posterior.variance)
        # Cornish and Fisher's expansion, good to a few hundredths of an sd for shapes near a gamma's.
        middle = posterior.mean + sd * skewness * (z**2 - 1) / 6
        half = sd * (z + kurtosis * (z**3 - 3 * z) / 24 - skewness**2 * (2 * z**3 - 5 * z) / 36)
        lower, upper = middle - half, middle + half
        low, high = self.family.range
        limit = min(2 / z, 1) ** 2
        gentle = (np.abs(skewness) < limit) & (np.abs(kurtosis - 1.5 * skewness**2) < 0.3 * limit)
        if len(hard := np.flatnonzero(~(gentle & (low < lower) & (upper < high)))):
            lower[hard], upper[hard] = posterior[hard].interval(level)
        return lower, upper


def _skewness_and_kurtosis(posterior: Posterior) -> tuple[Array, Array]:
    """A conjugate distribution has E (θ − mean)·g(θ) = spread·E V(θ)·g′(θ), which gives its moments."""
    family, sd = posterior.family, np.sqrt(posterior.variance)[:, None]
    _, v1, v2 = family.coefficients
    spread = family.spread_of(posterior.means, posterior.variances)
    lean = spread * (v1 + 2 * v2 * posterior.means) / sd * family.has_likelihood
    bend = spread * v2 * family.has_likelihood
    gap, second = (posterior.means - posterior.mean[:, None]) / sd, posterior.variances / sd**2
    third = 2 * lean * second / np.maximum(1 - 2 * bend, 0.01)
    fourth = 3 * ((1 - bend) * second**2 + lean * third) / np.maximum(1 - 3 * bend, 0.01)
    squared = gap * gap
    skewness = np.vecdot(posterior.weights, third + gap * (3 * second + squared))
    kurtosis = np.vecdot(posterior.weights, fourth + 4 * gap * third + squared * (6 * second + squared))
    return skewness, kurtosis - 3
