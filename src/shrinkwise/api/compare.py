"""`compare`: which method suits this table, and whether the data can tell."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from shrinkwise.api.fitting import Request
from shrinkwise.api.options import FITTED, Bounds, MethodName, Sizes, Target
from shrinkwise.core.arrays import Array
from shrinkwise.core.rows import Rows
from shrinkwise.diagnostics.scores import cross_fitted, holdout_errors, stein_errors
from shrinkwise.errors import InputError
from shrinkwise.families.special import special
from shrinkwise.methods.registry import Method, find_method, usable_methods
from shrinkwise.methods.structure.methods import STRUCTURED, structured_form
from shrinkwise.models.table import fit_in_memory
from shrinkwise.observations.base import Observed, full
from shrinkwise.observations.grouped import Grouped
from shrinkwise.observations.layout import Layout
from shrinkwise.observations.places import Near
from shrinkwise.observations.units import find_units
from shrinkwise.results.benchmark import benchmark, shares
from shrinkwise.results.estimates import Estimates
from shrinkwise.tables.columns import Column
from shrinkwise.tables.frames import new_frame


def compare(
    observed: Observed,
    data: Any = None,
    *,
    methods: Sequence[MethodName] | None = None,
    holdout: Observed | Column = None,
    toward: Target | Column = FITTED,
    biased: Column = None,
    biased_se: Column = None,
    error_covariance: Column = None,
    covariates: Any = None,
    categories: Sequence[str] | None = None,
    within: Column = None,
    factors: Any = None,
    over: Column = None,
    near: Near = None,
    by: Column = None,
    sizes: Sizes | None = None,
    loss_weights: Column = None,
    skip: Column = None,
    level: float = 0.95,
    per: float | None = None,
    bounds: Bounds | None = None,
    max_move: float | None = None,
    total: Literal["raw"] | Column = None,
    total_weights: Column = None,
    total_by: Column = None,
) -> Any:
    """Score methods on one table, and return a table with a row for each, best first.

    Parameters
    ----------
    observed, data, toward
        As for `shrink`.
    methods : list of str, optional
        By default, every method that suits the data and the options.
    holdout : Normal, Binomial, ... or column, optional
        Later observations of the same rows, such as `Binomial("next_hits", "next_at_bats")`, or their values.
        Without it, each row is scored by Stein's estimate under a fit to other rows.
    biased, biased_se, error_covariance
        As for `combine`.
    covariates, categories, within, factors, over, near, by, sizes, loss_weights, skip
        As for `shrink`.
    level, per, bounds, max_move, total, total_weights, total_by
        As for `shrink`.

    Returns
    -------
    table
        The columns are `method`; `risk`, the mean squared error; `relative_risk`, the same over that of the
        raw values; `difference` from the best and `difference_se`; and `verdict`, which is "best", "worse",
        or "can't tell" if the difference could be chance.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> first, later = sw.Binomial("hits", "at_bats"), sw.Binomial("next_hits", "next_at_bats")
    >>> sw.compare(first, sw.demo.players(), methods=["naive", "ml"], holdout=later)["method"].to_list()
    ['ml', 'naive']
    """
    asked = Request.of(find_method("naive"), locals() | {"methods": None, "holdout": None})
    plain = replace(asked, total=None)
    raw = plain.result(data)._estimates
    later = None if holdout is None else _later_rows(raw, asked.layout, holdout, data)
    errors = {}
    for method in _chosen(raw, methods):
        try:
            errors[method.name] = _errors(raw, method, later, asked)
        except InputError:
            # A method that needs another option is left out, unless it was asked for.
            if methods is not None or method.name == "naive":
                raise
    baseline = _errors(raw, asked.method, later, plain)
    return new_frame(_league_table(raw, errors, baseline), raw.table.frame)


def _chosen(raw: Estimates, names: Sequence[str] | None) -> list[Method]:
    family, toward, is_structured = raw.settings.family, raw.settings.toward, raw.rows.has_structure
    if names is None:
        return list(STRUCTURED.values()) if is_structured else usable_methods(family, toward)
    methods = [find_method(name) for name in dict.fromkeys([names] if isinstance(names, str) else names)]
    if not methods:
        raise InputError("methods is empty; name some, or leave it out to compare them all")
    methods = [structured_form(method) if is_structured else method for method in methods]
    for method in methods:
        method.check(family, toward)
    return methods


@np.errstate(all="ignore")
def _later_rows(raw: Estimates, asked: Layout, holdout: Observed | Column, data: Any) -> Rows:
    columns, scale, observed = raw.table.columns(), raw.settings.scale, asked.observed
    if not isinstance(holdout, Observed):
        given = columns.numbers(holdout, "holdout")
        values = given.positive("a ratio") if scale.log else given.finite("a hold-out value")
        return Rows(full(scale.from_user(values), columns), np.zeros(len(columns)))
    declared, family = holdout, raw.table.layout.observed.distribution
    if isinstance(holdout, Grouped):
        if not isinstance(observed, Grouped) or not np.array_equal(holdout.unit, observed.unit):
            raise InputError("a Grouped holdout needs Grouped data, with the same unit")
        holdout = replace(holdout, units=observed.units, family=holdout.family or observed.family)
        units = find_units(asked, holdout, data, fitting=True)
        holdout, declared = units.layout.observed, units.as_given.observed
    if (declared.distribution, declared.is_ratio) != (family, scale.log):
        kind = "ratios" if scale.log else f"{family.name} data"
        raise InputError(f"holdout must be {kind} too, with the same settings, or a column of values")
    return holdout.read(columns, scale)


@np.errstate(all="ignore")
def _errors(raw: Estimates, method: Method, later: Rows | None, asked: Request) -> Array:
    fit = partial(fit_in_memory, replace(raw.settings, method=method.name), method.fit)
    if later is None and asked.total is None:
        return stein_errors(raw, *cross_fitted(fit, raw.table))
    result = moved = Estimates(fit(raw.rows), raw.table, in_sample=True)
    if asked.total is not None:
        known, table = benchmark(result, asked.total, asked.total_weights, asked.total_by)
        moved = Estimates(result.fitted, table, in_sample=True)
    if later is not None:
        return holdout_errors(moved, later)
    # A row makes up its share of any gap that its own value opens between the estimates and the total.
    (estimate, slope), scale = cross_fitted(fit, raw.table), raw.settings.scale
    is_raw = isinstance(asked.total, str) and asked.total == "raw"
    step = scale.from_user(moved.estimate) - scale.from_user(result.estimate)
    return stein_errors(raw, estimate + step, slope + shares(result, known) * (is_raw - slope))


def _league_table(raw: Estimates, by_method: dict[str, Array], baseline: Array) -> dict[str, Any]:
    errors = np.array([*by_method.values(), baseline])
    weight = np.ones(len(raw)) if raw.rows.loss_weight is None else raw.rows.loss_weight
    scored = np.isfinite(errors).all(axis=0) & (weight > 0)
    if scored.sum() < 2:
        raise InputError(
            "fewer than 2 rows can be scored: a row needs a value and its variance (more than one trial), "
            "or else a hold-out value"
        )
    # In this unit no square overflows.
    largest = np.abs(errors[:, scored]).max() or 1
    errors, weight, count = errors[:, scored] / largest, weight[scored] / weight[scored].sum(), scored.sum()
    risks, raw_risk = errors[:-1] @ weight, errors[-1] @ weight
    order = np.argsort(risks.round(12), kind="stable")
    risks, gaps = risks[order], errors[order] - errors[order[0]]
    difference = np.maximum(gaps @ weight, 0)
    se = np.linalg.norm((gaps - difference[:, None]) * weight, axis=1) * np.sqrt(count / (count - 1))
    worse = difference > np.maximum(special().stdtrit(count - 1, 0.975) * se, 1e-9 * abs(raw_risk))
    unit, names = largest * raw.settings.scale.per**2, list(by_method)
    # An unbiased estimate of an error near 0 is often below it.
    risks = np.maximum(risks, 0)
    return {
        "method": [names[each] for each in order],
        "risk": unit * risks,
        "relative_risk": risks / raw_risk if raw_risk > 0 else np.full(len(risks), np.nan),
        "difference": unit * difference,
        "difference_se": unit * se,
        "verdict": ["best", *("worse" if each else "can't tell" for each in worse[1:])],
    }
