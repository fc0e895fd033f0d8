"""The sums that the assumptions are checked from. Those of the pieces of a table add up."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.families import Family
from shrinkwise.models.group import Part
from shrinkwise.models.table import TableModel

Z_STEP = 0.05
"""The width of the bins in which z-scores are counted. The last bin has no upper end."""
Z_BINS = 160
WORST_ROWS = 5
# Where a family states only a variance, noise may have tails as heavy as those of this t distribution.
_ROUGH_DF = 3


def _no_counts() -> Array:
    return np.zeros(Z_BINS)


@dataclass(frozen=True)
class Evidence:
    """Over the rows that were observed with some error, and have a target."""

    count: int = 0
    scatter: float = 0
    """The sum of squared distances from the target, in standard errors."""
    scatter_variance: float = 0
    """The variance of that sum if every true value were on its target."""
    products: Array = field(default_factory=lambda: np.zeros((3, 3)))
    """The sums of products of 1, the standardised value and the log of the standard error."""
    significance: Array = field(default_factory=_no_counts)
    misfit: Array = field(default_factory=_no_counts)
    worst: tuple[tuple[float, int], ...] = ()
    """The largest misfits, each with its row's position."""
    span: int = 0
    """How far the positions of the rows that come next must be moved on."""

    @staticmethod
    def of(model: TableModel, part: Part, estimate: Array, target: Array, shrinkage: Array) -> "Evidence":
        family, rows = model.settings.family, part.rows
        if not 0 < rows.noise[0] < np.inf or not np.isfinite(target).all():
            return Evidence()
        _, v1, v2 = family.coefficients
        variance = family.variance(target)
        z = (rows.value - target) / np.sqrt(variance * rows.noise)
        # The excess kurtosis of a quadratic-variance family (Morris 1982).
        kurtosis = rows.noise * ((v1 + 2 * v2 * target) ** 2 / variance + 2 * v2) if v1 or v2 else 0
        misfit = _misfit(family, part, estimate, target, shrinkage)
        far = np.flatnonzero(misfit >= 2)
        worst = far[np.argsort(-misfit[far], kind="stable")[:WORST_ROWS]]
        places = part.at.start + worst if isinstance(part.at, slice) else part.at[worst]
        # Normal estimates are sifted by tests against 0, and rates by tests against the norm.
        tested = rows.value / np.sqrt(rows.noise) if family.has_constant_variance else z
        return Evidence(
            len(rows),
            float(z @ z),
            float(2 * len(rows) + np.sum(kurtosis)),
            _products(model, part, target) if family.has_constant_variance else np.zeros((3, 3)),
            _histogram(np.abs(tested)),
            _histogram(misfit[far]),
            tuple(zip(misfit[worst].tolist(), places.tolist(), strict=True)),
        )

    def __add__(self, other: "Evidence") -> "Evidence":
        worst = [*self.worst, *((size, place + self.span) for size, place in other.worst)]
        sums: dict[str, Any] = {name: each + getattr(other, name) for name, each in vars(self).items()}
        return Evidence(
            **sums | {"worst": tuple(sorted(worst, key=lambda each: (-each[0], each[1]))[:WORST_ROWS])}
        )


def _histogram(sizes: Array) -> Array:
    return np.bincount(np.fmin(sizes / Z_STEP, Z_BINS - 1).astype(np.intp), minlength=Z_BINS).astype(float)


def _misfit(family: Family, part: Part, estimate: Array, target: Array, shrinkage: Array) -> Array:
    """How surprising each row's move is, as a z-score: a move's variance is shrinkage × the noise's."""
    rows = part.rows
    variance = family.variance(target)
    if not family.has_constant_variance:
        # The largest variance on the way from target to value allows for skewness.
        variance = np.maximum(
            variance, np.maximum(*map(family.variance, (rows.value, (rows.value + target) / 2)))
        )
    # A move that bounds or a known total made is no misfit, nor a target that a mixture had no use for.
    move = np.minimum(np.abs(rows.value - estimate), shrinkage * np.abs(rows.value - target))
    size = np.nan_to_num(move / np.sqrt(variance * rows.noise * shrinkage))
    if not family.has_likelihood:
        return _t_to_normal(size * np.sqrt(_ROUGH_DF / (_ROUGH_DF - 2)), _ROUGH_DF)
    return size if rows.df is None else _t_to_normal(size, np.clip(rows.df, 1, 1e6))


def _t_to_normal(t: Array, df: Array | int) -> Array:
    """Wallace's (1959) bound, which is close."""
    return np.sqrt((df - 0.5) * np.log1p(t**2 / df))


def _products(model: TableModel, part: Part, target: Array) -> Array:
    """A rule may fit a trend in precision, and so hide it. Values are measured from its intercept."""
    rows, by = part.rows, part.rows.by
    group = (
        model.overall
        if by is None or by.codes[0] < 0
        else model.groups.get(by.names[by.codes[0]], model.overall)
    )
    plain = rows.covariates is None and rows.target is None and rows.within is None
    coefficients = group.rule.coefficients() if plain and group.rule else None
    centre = coefficients.values[0] if coefficients else target
    value = np.clip((rows.value - centre) / np.sqrt(rows.noise + part.rule.true_variance()), -4, 4)
    # Means may well vary with sample size. It is a sample's own sd that must not vary with its mean.
    log_se = np.log(rows.noise if rows.size is None else rows.noise * rows.size) / 2
    columns = np.nan_to_num([np.ones(len(rows)), value, log_se])
    return columns @ columns.T
