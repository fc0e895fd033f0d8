"""Make one fit: which rows it learns from, and in what order it learns."""

import numpy as np

from shrinkwise.core.design import Design
from shrinkwise.core.plan import Plan, prepared
from shrinkwise.core.rows import Rows
from shrinkwise.errors import InputError
from shrinkwise.methods.problem import Fit, Problem, TooFewRows
from shrinkwise.models.blank import find_blank, made_constant
from shrinkwise.models.group import GroupModel, has_target, is_observed, moderated, unshared
from shrinkwise.models.settings import Settings
from shrinkwise.noise.pooled_variance import (
    bound_variance,
    partly_pool_variances,
    pool_skewed_variances,
    pool_variances,
)
from shrinkwise.noise.variances import VariancePrior
from shrinkwise.summaries.overview import Overview, find_design

# Of the others, each assumes that a row's variance says nothing about its mean.
_VARIANCE_FITS = {
    "buhlmann-straub": pool_variances,
    "auto": partly_pool_variances,
    "npmle": partly_pool_variances,
    "naive": partly_pool_variances,
}


def find_variances(settings: Settings) -> Plan[VariancePrior | None]:
    if not settings.estimated_variances:
        return None
    return (yield from _VARIANCE_FITS.get(settings.method, pool_skewed_variances)())


def fit_group(
    settings: Settings, fit: Fit, whole_table: bool, table_variances: VariancePrior | None = None
) -> Plan[GroupModel]:
    """A `by` group whose rows show no variance of their own borrows `table_variances`."""
    variances = yield from find_variances(settings)
    if variances and not variances.variance:
        variances = table_variances or variances
    if variances and not variances.variance and not variances.pooled_df:
        return GroupModel(None, Design(), (yield from bound_variance()), 0)

    def informative(rows: Rows) -> Rows:
        rows = moderated(variances, rows)
        if not rows.are_ordinary:
            rows = rows[np.flatnonzero(is_observed(rows) & (rows.noise > 0) & has_target(rows))]
        if rows.within is not None and (rows.within.codes < 0).any():
            rows = rows[np.flatnonzero(rows.within.codes >= 0)]
        return unshared(rows)

    def fit_usable() -> Plan[GroupModel]:
        overview = yield Overview.of
        if overview is None:
            return GroupModel(None, Design(), variances, 0)
        if whole_table:
            _reject_ids(overview)
        design = yield from find_design(overview)
        try:
            rule = yield from fit(
                Problem(settings.family, settings.toward, overview, design, settings.common_df)
            )
        except TooFewRows:
            return GroupModel(None, Design(), variances, overview.count)
        return GroupModel(rule, design, variances, overview.count)

    model = yield from prepared(fit_usable(), lambda rows: _complete(informative(rows)))
    if model.count or not (blank := (yield from prepared(find_blank(), informative))).any():
        return model
    refit = prepared(fit_usable(), lambda rows: _complete(made_constant(blank, informative(rows))))
    return (yield from refit)


def _complete(rows: Rows) -> Rows:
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
