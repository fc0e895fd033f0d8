"""Which rows to show when there are too many."""

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.models.status import Status
from shrinkwise.results.estimates import Estimates


def largest(values: Array, count: int) -> Codes:
    """The positions of the largest values that aren't missing, the largest first."""
    at = np.flatnonzero(~np.isnan(values))
    if len(at) > count:
        at = np.sort(at[np.argpartition(-values[at], count)[:count]])
    return at[np.argsort(-values[at], kind="stable")]


def both_ends(values: Array, count: int) -> tuple[Codes, Codes]:
    """The highest from the top down, and the lowest from the bottom up. No row is in both."""
    highest = largest(values, min(count, (int(np.count_nonzero(~np.isnan(values))) + 1) // 2))
    rest = -values
    rest[highest] = np.nan
    return highest, largest(rest, count)


def ranked(result: Estimates) -> Array:
    """The estimates, but NaN in rows that are totals of the others."""
    return np.where(result.status_codes == Status.TOTAL, np.nan, result.estimate)


def sample(at: Codes, count: int) -> Codes:
    """A fixed random choice, or all of them if they are few."""
    return at if len(at) <= count else np.sort(np.random.default_rng(0).choice(at, count, replace=False))


def moved_most(result: Estimates, count: int) -> Codes:
    moves = np.abs(result.settings.scale.from_user(result.estimate) - result.rows.value)
    return largest(np.where(result.estimate != result.raw, moves, np.nan), count)
