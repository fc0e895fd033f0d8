"""Make one fit: which rows it learns from, and in what order it learns."""

import math
from dataclasses import replace

import numpy as np

from shrinkwise.core.arrays import Array, Mask
from shrinkwise.core.design import Design
from shrinkwise.core.labels import Labels
from shrinkwise.core.plan import Plan, prepared
from shrinkwise.core.rows import Covariates, Rows
from shrinkwise.errors import InputError
from shrinkwise.families import NormalFamily
from shrinkwise.methods.problem import Fit, Problem, TooFewRows
from shrinkwise.models.group import GroupModel, has_target, is_observed, moderated, unshared
from shrinkwise.models.settings import Settings
from shrinkwise.noise.model import NoiseModel
from shrinkwise.noise.pooling import bound_variance, pool
from shrinkwise.noise.variance_function import fit_variance_function
from shrinkwise.summaries.overview import Overview, find_design


def fit_noise(settings: Settings) -> Plan[NoiseModel | None]:
    """The noise model, unless the stated errors are to be taken as they are."""
    is_bayes = settings.method in ("auto", "npmle")
    may_learn = is_bayes and settings.family == NormalFamily() and settings.common_df == math.inf
    # A log ratio has no natural origin.
    has_origin = may_learn and not settings.scale.log
    found = (yield from fit_variance_function(settings.toward)) if has_origin else None
    if not settings.estimated_variances and found is None:
        return None
    start = replace(found or NoiseModel(0.0, math.inf, 0.0), from_samples=may_learn)
    return (yield from pool(start, completely=settings.method == "buhlmann-straub"))


def fit_group(
    settings: Settings, fit: Fit, whole_table: bool, table_noise: NoiseModel | None = None
) -> Plan[GroupModel]:
    """A `by` group whose rows show no variance of their own borrows `table_noise`."""
    noise = yield from fit_noise(settings)
    if noise and not noise.variance:
        noise = table_noise or noise
    if noise and not noise.variance and not noise.pooled_df:
        return GroupModel(None, Design(), (yield from bound_variance()), 0)

    def usable(rows: Rows) -> Rows:
        return informative(moderated(noise, rows))

    def fit_usable() -> Plan[GroupModel]:
        overview = yield Overview.of
        if overview is None:
            return GroupModel(None, Design(), noise, 0)
        if whole_table:
            _reject_ids(overview)
        design = yield from find_design(overview)
        try:
            family = noise.family(settings.family) if noise else settings.family
            of_noise = (noise.pooling, noise.zeros_differ) if noise else (0.0, 0.0)
            known = settings.common_df, settings.sizes, settings.structure, *of_noise
            rule = yield from fit(Problem(family, settings.toward, overview, design, *known))
        except TooFewRows:
            return GroupModel(None, Design(), noise, overview.count)
        return GroupModel(rule, design, noise, overview.count)

    model = yield from prepared(fit_usable(), lambda rows: complete(usable(rows)))
    if model.count:
        return model
    # Covariates that no usable row has are made constant, so that they drop out and leave the fit its rows.
    present = yield lambda rows: _count_present(usable(rows))
    if present is None or present.all():
        return model
    refit = prepared(fit_usable(), lambda rows: complete(_constant_where(present == 0, usable(rows))))
    return (yield from refit)


def informative(rows: Rows) -> Rows:
    """The rows with a value, an error and a target, as a method is to see them."""
    if not rows.are_ordinary:
        rows = rows[np.flatnonzero(is_observed(rows) & (rows.noise > 0) & has_target(rows))]
    return unshared(rows)


def complete(rows: Rows) -> Rows:
    if rows.covariates is None or not len(rows) or rows.are_ordinary:
        return rows
    return rows[np.flatnonzero(rows.covariates.complete())]


def _reject_ids(overview: Overview) -> None:
    covariates = overview.anchor.covariates
    if covariates is None or overview.count < 5:
        return
    for name, levels in zip(covariates.names[covariates.numbers.shape[1] :], overview.levels, strict=True):
        if len(levels) >= 0.9 * overview.count:
            raise InputError(
                f'covariate "{name}" has {len(levels):,} different values in {overview.count:,} rows, '
                "so it looks like an id; leave it out"
            )


def _count_present(rows: Rows) -> Array | None:
    """How many rows have each covariate."""
    if rows.covariates is None or not len(rows):
        return None
    labelled = [np.count_nonzero(labels.codes >= 0) for labels in rows.covariates.categories]
    return np.append((~np.isnan(rows.covariates.numbers)).sum(axis=0), labelled)


def _constant_where(blank: Mask, rows: Rows) -> Rows:
    assert rows.covariates is not None
    given, constant = rows.covariates, Labels.alike(len(rows))
    numbers, categories = np.split(blank, [given.numbers.shape[1]])
    labels = tuple(constant if categories[i] else each for i, each in enumerate(given.categories))
    return replace(rows, covariates=Covariates(given.names, np.where(numbers, 0, given.numbers), labels))
