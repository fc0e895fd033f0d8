"""The chance that each row's true value lies above a threshold, below one, or between two."""

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.errors import InputError
from shrinkwise.models.part import Part
from shrinkwise.models.status import Status
from shrinkwise.observations.base import full
from shrinkwise.results.estimates import Estimates
from shrinkwise.tables.columns import Column


def probability(result: Estimates, above: Column, below: Column) -> Array:
    if above is None and below is None:
        raise InputError("probability needs a threshold: above, below, or both")
    columns, scale = result.table.columns(), result.settings.scale
    floor = columns.numbers(-np.inf if above is None else above, "above")
    ceiling = columns.numbers(np.inf if below is None else below, "below")
    floor.refuse(floor.values > ceiling.values, "is more than below; no value can lie between the two")
    given = full(floor.values, columns), full(ceiling.values, columns)

    def chance(part: Part) -> tuple[Array]:
        low, high, estimate = given[0][part.at], given[1][part.at], result.estimate[part.at]
        if part.status == Status.EXACT:
            return (np.where(np.isnan(low) | np.isnan(high), np.nan, (low < estimate) & (estimate < high)),)
        posterior = part.infer().posterior
        under_high = 1 if (high == np.inf).all() else posterior.cdf(scale.from_user(high))
        under_low = 0 if (low == -np.inf).all() else posterior.cdf(scale.from_user(low))
        return (np.where(np.isnan(posterior.variance), np.nan, np.clip(under_high - under_low, 0, 1)),)

    return result.collect_blocks(chance, 1, reads=given)[0].copy()
