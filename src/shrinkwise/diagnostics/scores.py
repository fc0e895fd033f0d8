"""Each row's squared error under a method, estimated in ways that no fitting can flatter."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.rows import Rows
from shrinkwise.models.part import Part
from shrinkwise.models.table import TableModel
from shrinkwise.observations.table import Table
from shrinkwise.results.estimates import Estimates


def cross_fitted(fit: Callable[[Rows], TableModel], table: Table) -> tuple[Array, Array]:
    """Each row's estimate under the fit to the other folds, and its slope in the row's own value."""
    rows = table.rows
    folds, (estimate, slope) = _folds(rows), np.full((2, len(rows)), np.nan)
    for fold in range(folds.max() + 1) if len(rows) > 1 else ():
        held = np.flatnonzero(folds == fold)
        model = fit(rows[np.flatnonzero(folds != fold)])
        result = Estimates(model, replace(table, rows=rows[held], borrowed=False), in_sample=False)
        estimate[held], slope[held] = result.collect(_estimate_and_slope, 2)
    return estimate, slope


def stein_errors(raw: Estimates, estimate: Array, slope: Array) -> Array:
    """Stein's unbiased estimate of each row's squared error. NaN if it has none.

    `raw` is the result that doesn't shrink. Where variances are estimated, all methods are scored by its own.
    """
    rows, family = raw.rows, raw.settings.family
    (noise,) = raw.collect(lambda part: (part.rows.noise,), 1)
    variance, shared = family.unbiased_variance(rows.value, noise), rows.shared_noise
    covariance = slope * variance + (0 if shared is None else (1 - slope) * shared)
    errors = (estimate - rows.value) ** 2 + 2 * covariance - variance
    return np.where(family.can_estimate_variance(noise), errors, np.nan)


def holdout_errors(result: Estimates, later: Rows) -> Array:
    """The squared distance from a later observation, less that observation's own variance."""
    settings = result.settings
    distance = settings.scale.from_user(result.estimate) - later.value
    errors = distance**2 - settings.family.unbiased_variance(later.value, later.noise)
    return np.where(np.isfinite(errors), errors, np.nan)


def _folds(rows: Rows) -> Codes:
    """A fixed shuffle of the sorted rows. Dealt out in sorted order, each fold would mirror the others."""
    seen = np.flatnonzero(np.isfinite(rows.value + rows.noise))
    # Holding rows out costs a short table the most, and saves a long one the most time.
    count = 10 if len(seen) <= 100 else 5 if len(seen) <= 50_000 else 2
    folds = np.full(len(rows), -1)
    order = seen[np.lexsort((rows.value[seen], rows.noise[seen]))]
    folds[order] = np.random.default_rng(0).permutation(len(seen)) % count
    return folds


def _estimate_and_slope(part: Part) -> tuple[Array, Array]:
    """The slope is how an estimate follows its own value: for counts, by whole events (Hudson 1978)."""
    rows, family, estimate = part.rows, part.family, part.estimate()
    v0, v1, v2 = family.coefficients

    def over(step: Array) -> Array:
        value = np.clip(rows.value + step, *family.range)
        rise = replace(part, rows=replace(rows, value=value)).estimate() - estimate
        return np.nan_to_num(rise / (value - rows.value))

    if v0 or not v1 or not family.has_likelihood:
        return estimate, over(1e-3 * np.sqrt(family.variance(estimate) * rows.noise))
    down = over(-rows.noise)
    # A success can be undone as a failure can, so a binomial row looks both ways.
    return estimate, down if v2 >= 0 else (1 - rows.value) * down + rows.value * over(rows.noise)
