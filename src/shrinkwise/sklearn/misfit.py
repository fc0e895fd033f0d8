"""Whether one conjugate prior describes a feature's categories, so that the default need not be fitted.

The default averages over shapes and trends, which costs several times what all the rest of an encoding does.
When none of them is likelier than the conjugate prior, its estimates are nearly that prior's.
"""

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.families import Family

# Rival priors are mixtures of these parts, in units of the fitted prior's standard deviation.
_PART_MEANS = np.array([0, 0, 0, 0, -0.4, 1.6, 0.4, -1.6, -0.9, 0.9])[:, None]
_PART_VARIANCES = np.array([1, 0.05, 0.4, 12, 0.2, 1, 0.2, 1, 0.2, 0.2])[:, None]
_RIVALS = np.array(
    [
        [0.99, 0, 0, 0.01, 0, 0, 0, 0, 0, 0],  # A few outliers.
        [0.3, 0, 0.67, 0.03, 0, 0, 0, 0, 0, 0],  # Heavy tails.
        [0, 0.92, 0, 0.08, 0, 0, 0, 0, 0, 0],  # Mostly no effect.
        [0, 0, 0, 0, 0.8, 0.2, 0, 0, 0, 0],  # Skewed to the right,
        [0, 0, 0, 0, 0, 0, 0.8, 0.2, 0, 0],  # and to the left.
        [0, 0, 0, 0, 0, 0, 0, 0, 0.5, 0.5],  # Two clusters.
    ]
)
# If the conjugate prior is right, a rival seldom gains so much log likelihood.
_CLEAR_GAIN = 2.5
# A better prior lowers the squared error by about its gain times the shrinkage, in units of one category's.
_USEFUL_GAIN = 0.5


def conjugate_prior_fits(family: Family, value: Array, noise: Array, mean: float, variance: float) -> bool:
    """`mean` and `variance` are those of the prior that was fitted to these values."""
    # A variance near 0 may hide a few large effects, so the rivals are no narrower than its standard error.
    precision = 1 / (family.variance(mean) * noise + variance)
    unit = max(variance, float(np.sqrt(2 / (precision @ precision))))
    gains = (
        _shape_gain(family, value, noise, mean, variance, unit),
        _trend_gain(value - mean, precision, noise),
    )
    shrinkage = 1 - variance * precision.mean()
    return all(gain < _CLEAR_GAIN or gain * shrinkage < _USEFUL_GAIN for gain in gains)


def _shape_gain(
    family: Family, value: Array, noise: Array, mean: float, variance: float, unit: float
) -> float:
    means = family.inside(mean + np.sqrt(unit) * _PART_MEANS, 1e-3 * family.variance(mean))
    variances = unit * _PART_VARIANCES
    variances[0] = max(variance, 1e-6 * unit)
    spreads = np.minimum(family.spread_of(means, variances), 1e3)
    # Small counts repeat.
    pairs, repeats = np.unique(value + 1j * noise, return_counts=True)
    log_density = family.log_marginal(pairs.real, pairs.imag, means, spreads)
    ratios = np.exp(np.clip(log_density - log_density[0], -50, 50))
    return float((np.log(_RIVALS @ ratios) @ repeats).max())


def _trend_gain(residual: Array, precision: Array, noise: Array) -> float:
    """Half the score statistic for a mean, or a variance, that moves with the log of a category's size."""
    size, gain = np.log(noise), 0.0
    for weight, score in (
        (precision, precision * residual),
        (precision**2, precision * (precision * residual**2 - 1)),
    ):
        terms = score * (size - weight @ size / weight.sum())
        if np.ptp(size) > 0 and terms.any():
            gain = max(gain, terms.sum() ** 2 / (terms @ terms) / 2)
    return gain
