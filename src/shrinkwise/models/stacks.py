"""Fit many small `by` groups at once, by the plan that fits one.

Groups of about one size make a stack: rows whose arrays have a column for each group, in order of noise.
A shorter group is padded with copies of its noisiest row that have no value. The plan then gives one rule
whose parameters have an entry for each group, and that is cut into a rule for each.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Codes, Mask
from shrinkwise.core.design import Design
from shrinkwise.core.plan import run
from shrinkwise.core.rows import Rows
from shrinkwise.methods.problem import Fit, Problem, TooFewRows
from shrinkwise.methods.registry import METHODS
from shrinkwise.models.fitting import informative
from shrinkwise.models.group import GroupModel
from shrinkwise.models.settings import Settings
from shrinkwise.rules.linear import LinearRule, WorkingPrior
from shrinkwise.summaries.overview import Overview

# A larger group's arithmetic outweighs the cost of a plan of its own.
_LARGEST_GROUP = 2000
_STACK_ROWS = 2**15
_SIZE_RATIO = 1.2


def fit_stacks(settings: Settings, fit: Fit, rows: Rows) -> dict[str, GroupModel]:
    """The models of the groups that can be stacked. The others are left to be fitted one by one."""
    if not _can_stack(settings, rows):
        return {}
    rows = informative(rows)
    assert rows.by is not None
    members = {name: at for name, at in rows.by.groups() if name is not None and len(at) <= _LARGEST_GROUP}
    if not members:
        return {}
    names, counts = np.array(list(members), object), np.array(list(map(len, members.values())))
    order, starts = np.concatenate(list(members.values())), np.cumsum(counts) - counts
    rows, design = replace(rows, by=None), Design()
    models: dict[str, GroupModel] = {}
    for groups in _alike_in_size(counts):
        sizes, place = counts[groups], np.arange(counts[groups].max())
        stack = _stack(rows, order.take(starts[groups, None] + place, mode="clip"), place >= sizes[:, None])
        with suppress(TooFewRows):
            rules = _unstack(_fit_stack(settings, fit, stack, int(sizes.min())))
            fits = zip(names[groups].tolist(), rules, sizes.tolist(), strict=True)
            models |= {name: GroupModel(rule, design, None, size) for name, rule, size in fits}
    return models


def _fit_stack(settings: Settings, fit: Fit, stack: Rows, fewest_rows: int) -> LinearRule:
    values = np.nanmin(stack.value, axis=0), np.nanmax(stack.value, axis=0)
    overview = Overview(fewest_rows, stack.noise[0], stack.noise[-1], *values, stack[:1])
    plan = fit(Problem(settings.family, settings.toward, overview, Design(), settings.common_df))
    rule = run(plan, lambda summarise: summarise(stack))
    assert isinstance(rule, LinearRule)
    return rule


def _can_stack(settings: Settings, rows: Rows) -> bool:
    """Groups must share their noise model and their columns, and no pass may depend on a group's own data."""
    return (
        settings.method in METHODS
        and METHODS[settings.method].stacks
        and settings.family.has_constant_variance
        and not settings.estimated_variances
        and not rows.has_structure
        and rows.covariates is None
        and (rows.biased is None or rows.biased.shape[1] == 1)
    )


def _alike_in_size(counts: Codes) -> Iterator[Codes]:
    classes = (np.log(counts) / np.log(_SIZE_RATIO)).astype(np.intp)
    for each in np.unique(classes):
        groups = np.flatnonzero(classes == each)
        yield from np.array_split(groups, counts[groups].sum() // _STACK_ROWS + 1)


def _stack(rows: Rows, positions: Codes, is_padding: Mask) -> Rows:
    """`positions` and `is_padding` are groups × rows."""
    by_noise = np.where(is_padding, np.inf, rows.noise[positions]).argsort(axis=1)
    positions = np.take_along_axis(positions, by_noise, axis=1)
    noisiest = positions[np.arange(len(positions)), (~is_padding).sum(axis=1) - 1]
    stack = rows[np.ascontiguousarray(np.where(is_padding, noisiest[:, None], positions).T)]
    return replace(stack, value=np.where(is_padding.T, np.nan, stack.value))


def _unstack(rule: LinearRule) -> Iterator[LinearRule]:
    target, working, groups = rule.target, rule.working, len(rule.target.coefficients)
    kind: Any = type(rule.shrinkage)
    (parameter,) = vars(rule.shrinkage).values()
    numbers: Any = target.margin, parameter, working.margin, rule.spread, rule.fitting_bias, rule.spread_se
    each_group = zip(*(np.broadcast_to(each, groups).tolist() for each in numbers), strict=True)
    for i, (margin, parameter, held_back, *rest) in enumerate(each_group):
        coefficients, covariance = target.coefficients[i], target.covariance[i]
        own = replace(target, margin=margin, coefficients=coefficients, covariance=covariance)
        spreads = working.spreads[:, i], working.noises[:, i], working.extra_spreads[:, i]
        yield LinearRule(own, kind(parameter), WorkingPrior(*spreads, held_back), *rest)
