"""Which rows a fit learns from."""

import numpy as np

from shrinkwise.core.rows import Rows
from shrinkwise.models.group import has_target, is_observed, unshared


def informative(rows: Rows) -> Rows:
    """Those with a value, an error and a target, as a method is to see them."""
    if not rows.are_ordinary:
        rows = rows[np.flatnonzero(is_observed(rows) & (rows.noise > 0) & has_target(rows))]
    return unshared(rows)


def complete(rows: Rows) -> Rows:
    if rows.covariates is None or not len(rows) or rows.are_ordinary:
        return rows
    return rows[np.flatnonzero(rows.covariates.complete())]
