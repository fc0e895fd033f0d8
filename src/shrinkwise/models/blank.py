"""Covariates that no observed row has. Made constant, they drop out of a fit and leave it its rows."""

from dataclasses import replace

import numpy as np

from shrinkwise.core.arrays import Array, Mask
from shrinkwise.core.labels import Labels
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Covariates, Rows


def find_blank() -> Plan[Mask]:
    """Which covariates are missing in every row. Empty if there are no covariates, or no rows."""

    def count(covariates: Covariates) -> Array:
        labelled = [np.count_nonzero(labels.codes >= 0) for labels in covariates.categories]
        return np.append((~np.isnan(covariates.numbers)).sum(axis=0), labelled)

    present = yield lambda rows: rows.covariates and count(rows.covariates)
    return np.zeros(0, bool) if present is None else present == 0


def made_constant(blank: Mask, rows: Rows) -> Rows:
    assert rows.covariates is not None
    numbers, labels = rows.covariates.numbers, rows.covariates.categories
    blank_numbers, blank_labels = np.split(blank, [numbers.shape[1]])
    constant = Labels(np.zeros(len(rows), np.intp), np.array([""]))
    labels = tuple(constant if blank_labels[i] else each for i, each in enumerate(labels))
    numbers = np.where(blank_numbers, 0, numbers)
    return replace(rows, covariates=replace(rows.covariates, numbers=numbers, categories=labels))
