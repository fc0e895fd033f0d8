"""Covariates that no observed row has. Made constant, they drop out of a fit and leave it its rows."""

from dataclasses import replace

import numpy as np

from shrinkwise.core.arrays import Array, Mask
from shrinkwise.core.labels import Labels
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows


def find_blank() -> Plan[Mask]:
    """Which covariates are missing in every row. Empty if there are no covariates, or no rows."""
    present = yield _count_present
    return np.zeros(0, bool) if present is None else present == 0


def _count_present(rows: Rows) -> Array | None:
    if rows.covariates is None:
        return None
    labelled = [np.count_nonzero(labels.codes >= 0) for labels in rows.covariates.categories]
    return np.append((~np.isnan(rows.covariates.numbers)).sum(axis=0), labelled)


def made_constant(blank: Mask, rows: Rows) -> Rows:
    assert rows.covariates is not None
    numbers, labels = rows.covariates.numbers, rows.covariates.categories
    blank_numbers, blank_labels = np.split(blank, [numbers.shape[1]])
    constant = Labels(np.zeros(len(rows), np.intp), np.array([""]))
    labels = tuple(
        constant if is_blank else each for each, is_blank in zip(labels, blank_labels, strict=True)
    )
    numbers = np.where(blank_numbers, 0, numbers)
    return replace(rows, covariates=replace(rows.covariates, numbers=numbers, categories=labels))
