"""One fit: which rows it learns from, and which rule each row then gets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Mask, Selection
from shrinkwise.core.design import Design
from shrinkwise.core.plan import Plan, prepared
from shrinkwise.core.rows import Rows
from shrinkwise.core.storage import stored
from shrinkwise.errors import InputError
from shrinkwise.families import Family
from shrinkwise.methods.problem import Fit, Problem, TooFewRows
from shrinkwise.models.adjustments import Widened
from shrinkwise.models.blank import find_blank, made_constant
from shrinkwise.models.pooled_variance import (
    bound_variance,
    partly_pool_variances,
    pool_skewed_variances,
    pool_variances,
)
from shrinkwise.models.settings import Settings
from shrinkwise.models.status import Status
from shrinkwise.models.unusual import Exact, Incomplete, Predicted
from shrinkwise.models.variances import VariancePrior
from shrinkwise.rules.base import Rule
from shrinkwise.rules.nested import NestedRule
from shrinkwise.rules.raw import RawRule
from shrinkwise.summaries.overview import Overview, find_design

# Of the others, each assumes that a row's variance says nothing about its mean.
_VARIANCE_FITS = {
    "buhlmann-straub": pool_variances,
    "auto": partly_pool_variances,
    "npmle": partly_pool_variances,
    "naive": partly_pool_variances,
}


@dataclass(frozen=True)
class Part:
    """Rows that are all treated alike. `at` is where they are in the table."""

    at: Selection
    status: Status
    rule: Rule
    rows: Rows


@stored("group")
@dataclass(frozen=True)
class GroupModel:
    rule: Rule | None
    """None if there were too few rows."""
    design: Design
    variances: VariancePrior | None
    count: int
    """How many rows the fit learnt from."""

    def parts(self, family: Family, rows: Rows) -> Iterator[Part]:
        rows = _moderated(self.variances, rows)
        known, nested = self._knows_categories(rows), self._knows_groups(rows)
        cause = Status.TOO_FEW if self.rule is None else Status.OK
        if rows.are_ordinary and known.all() and nested.all():
            yield self._observed(slice(None), cause, self._rule_for(cause, family), rows)
            return

        causes = np.full(len(rows), cause, np.int8)
        if self.rule is not None:
            causes[~nested] = Status.UNSEEN_GROUP
            causes[~known] = Status.UNSEEN_CATEGORY
            if rows.covariates is not None:
                causes[~rows.covariates.complete()] = Status.MISSING_COVARIATE
            causes[~_has_target(rows)] = Status.NO_TARGET
        seen = _seen(rows)
        exact = seen & (rows.noise == 0)
        for cause in map(Status, np.flatnonzero(np.bincount(causes)).tolist()):
            rule, these = self._rule_for(cause, family), causes == cause
            if len(at := np.flatnonzero(these & seen & ~exact)):
                yield self._observed(at, cause, rule, rows[at])
            if len(at := np.flatnonzero(these & exact)):
                yield Part(at, Status.EXACT, Exact(rule), rows[at])
            if len(at := np.flatnonzero(these & ~seen)):
                unseen = replace(rows[at], value=np.full(len(at), np.nan), noise=np.full(len(at), np.inf))
                status = cause if cause in (Status.TOO_FEW, Status.NO_TARGET) else Status.PREDICTED
                yield Part(at, status, Predicted(rule), unseen)

    def _observed(self, at: Selection, status: Status, rule: Rule, rows: Rows) -> Part:
        if rows.shared_noise is not None:
            rows = replace(rows, shared_noise=None) if isinstance(rule, RawRule) else _unshared(rows)
        if rows.df is not None or rows.shared_noise is not None:
            rule = Widened(rule, common_scale=self.variances is None)
        return Part(at, status, rule, rows)

    def _rule_for(self, cause: Status, family: Family) -> Rule:
        if self.rule is None or cause == Status.NO_TARGET:
            return RawRule(family)
        if cause in (Status.OK, Status.UNSEEN_GROUP):
            return self.rule
        if isinstance(self.rule, RawRule) and self.rule.pooled:
            return RawRule(family, Incomplete(self.rule.pooled, self.design))
        return Incomplete(self.rule, self.design)

    def _knows_groups(self, rows: Rows) -> Mask:
        """Whether the group that each row is nested in was in the fit."""
        if isinstance(self.rule, NestedRule):
            return self.rule.nesting.locate(rows) >= 0
        return np.ones(len(rows), bool)

    def _knows_categories(self, rows: Rows) -> Mask:
        known = np.ones(len(rows), bool)
        if rows.covariates is not None:
            for labels, category in zip(rows.covariates.categories, self.design.categories, strict=False):
                known &= labels.locate(category.levels) >= 0
        return known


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
        rows = _moderated(variances, rows)
        if not rows.are_ordinary:
            rows = rows[np.flatnonzero(_seen(rows) & (rows.noise > 0) & _has_target(rows))]
        if rows.within is not None and (rows.within.codes < 0).any():
            rows = rows[np.flatnonzero(rows.within.codes >= 0)]
        return _unshared(rows)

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


def _moderated(variances: VariancePrior | None, rows: Rows) -> Rows:
    return variances.moderate(rows) if variances else rows


def _seen(rows: Rows) -> Mask:
    return np.isfinite(rows.value) & np.isfinite(rows.noise)


def _has_target(rows: Rows) -> Mask:
    """A target that shares all of a row's error has nothing to add to it."""
    present = np.ones(len(rows), bool) if rows.target is None else np.isfinite(rows.target)
    return present if rows.shared_noise is None else present & ~(rows.shared_noise >= rows.noise)


def _unshared(rows: Rows) -> Rows:
    """Only the error that the target doesn't share can be shrunk away, so that is a method's `noise`."""
    if rows.shared_noise is None:
        return rows
    target_noise = None if rows.target_noise is None else np.maximum(rows.target_noise - rows.shared_noise, 0)
    return replace(rows, noise=rows.noise - rows.shared_noise, target_noise=target_noise)
