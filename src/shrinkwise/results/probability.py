"""The chance that each row's true value lies above a threshold, below one, or between two."""

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.errors import InputError
from shrinkwise.models.group import Part
from shrinkwise.models.status import Status
from shrinkwise.observations.base import full
from shrinkwise.results.blocks import collect_blocks
from shrinkwise.results.estimates import Estimates
from shrinkwise.rules.posterior import Posterior
from shrinkwise.tables.columns import Column

# Below this, a difference of two distribution functions is mostly rounding.
_LEAST_MASS = 1e-12


def probability(result: Estimates, above: Column, below: Column) -> Array:
    if above is None and below is None:
        raise InputError("probability needs a threshold: above, below, or both")
    columns, scale, bounds = result.table.columns(), result.settings.scale, result.settings.bounds
    floor = columns.numbers(-np.inf if above is None else above, "above")
    ceiling = columns.numbers(np.inf if below is None else below, "below")
    floor.refuse(floor.values > ceiling.values, "is more than below; no value can lie between the two")
    given = full(floor.values, columns), full(ceiling.values, columns)

    def chance(part: Part) -> tuple[Array]:
        low, high, estimate = given[0][part.at], given[1][part.at], result.estimate[part.at]
        certain = np.where(
            np.isnan(low) | np.isnan(high + estimate), np.nan, (low < estimate) & (estimate < high)
        )
        if part.status == Status.EXACT:
            return (certain,)
        posterior = part.rule.posterior(part.rows)
        inside = _mass(posterior, *(np.clip(scale.from_user(end), *bounds) for end in (low, high)))
        possible = _mass(posterior, *map(np.asarray, bounds))
        return (np.where(possible > _LEAST_MASS, np.clip(inside / possible, 0, 1), certain),)

    return collect_blocks(result, chance, 1, reads=given)[0]


def _mass(posterior: Posterior, low: Array, high: Array) -> Array:
    under_high = np.ones(len(posterior.mean)) if (high == np.inf).all() else posterior.cdf(high)
    return under_high if (low == -np.inf).all() else under_high - posterior.cdf(low)
