"""The effects of a model's groups, times and places, as the columns of one table."""

from typing import Any

import numpy as np

from shrinkwise.errors import InputError
from shrinkwise.models.table import TableModel
from shrinkwise.observations.adjustment import Adjustment


def effect_columns(fitted: TableModel, adjustment: Adjustment | None) -> dict[str, Any]:
    """With `by`, each group's own effects. Those that raw rows were adjusted for belong to no group."""
    may_bend = len(fitted.overall.design.mean) > 0
    if fitted.settings.structure is None and adjustment is None and not may_bend:
        raise InputError("this fit has no effects; they come from within, factors, over, near or curves")
    tables: list[tuple[str | None, dict[str, Any]]] = []
    for factor in adjustment.factors if adjustment else ():
        term, se = np.full(len(factor.levels), factor.name), np.sqrt(factor.effect_variances)
        tables.append((None, {"term": term, "level": factor.levels, "estimate": factor.effects, "se": se}))
    for group, model in fitted.groups.items() or [(None, fitted.overall)]:
        if found := model.rule and model.rule.effects():
            tables.append((group, found))
    groups = [group for group, table in tables for _ in table["term"]]
    columns: dict[str, Any] = {"group": groups} if fitted.groups else {}
    for name, kind in {"term": str, "level": str, "estimate": float, "se": float}.items():
        columns[name] = np.concatenate([np.zeros(0, kind), *(table[name] for _, table in tables)])
    return columns
