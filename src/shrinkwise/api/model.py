"""A fitted model, and the result of applying it."""

import math
import os
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from shrinkwise.api.model_file import read_model, write_model
from shrinkwise.core.arrays import Array
from shrinkwise.errors import InputError
from shrinkwise.models.group import GroupModel
from shrinkwise.models.status import Status
from shrinkwise.models.table import TableModel
from shrinkwise.observations.base import Observed
from shrinkwise.observations.grouped import Grouped
from shrinkwise.observations.layout import Layout
from shrinkwise.observations.reuse import layout_for
from shrinkwise.observations.table import Table, columns_of, read_table
from shrinkwise.observations.units import Units, find_units
from shrinkwise.observations.unobserved import Unobserved
from shrinkwise.present.units import about_units
from shrinkwise.present.views import Views
from shrinkwise.results.benchmark import moved_table
from shrinkwise.results.best import chance_best
from shrinkwise.results.lift import Lift, lift
from shrinkwise.results.rivals import Rivals
from shrinkwise.rules.nested import NestedRule
from shrinkwise.tables.columns import Column, Columns
from shrinkwise.tables.frames import Coded, as_frame, with_columns
from shrinkwise.tables.sources import as_source


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What a fit learnt. It holds none of the rows, and can be saved and applied to others."""

    fitted: TableModel
    layout: Layout

    def __repr__(self) -> str:
        family, count = self.fitted.settings.family, self.fitted.overall.count
        return f'<Model: {family.name}, method "{self.method}", from {count:,} rows>'

    @property
    def method(self) -> str:
        return self.fitted.settings.method

    @property
    def spread(self) -> float:
        """The variance of the true values about their targets: λ, or metafor's τ². NaN with too few rows."""
        rule = self.fitted.overall.rule
        return rule.true_variance() * self.fitted.settings.scale.per**2 if rule else math.nan

    @property
    def group_spread(self) -> float:
        """With `within`, the variance between groups; `spread` is then that of units about their group."""
        rule = self.fitted.overall.rule
        nested = rule.group_variance() if isinstance(rule, NestedRule) else math.nan
        return nested * self.fitted.settings.scale.per**2

    @property
    def within_variance(self) -> float:
        """If variances were estimated, that of a typical value of weight 1 about its unit's mean."""
        variances = self.fitted.overall.variances
        return variances.variance if variances else math.nan

    @property
    def coefficients(self) -> dict[str, float]:
        """The target's coefficients by name. A category's are relative to its first level."""
        found = self.fitted.coefficients(self.fitted.overall)
        return dict(zip(found.names, found.values.tolist(), strict=True)) if found else {}

    @property
    def coefficient_se(self) -> dict[str, float]:
        found = self.fitted.coefficients(self.fitted.overall)
        return dict(zip(found.names, found.se.tolist(), strict=True)) if found else {}

    @property
    def groups(self) -> dict[str, "Model"]:
        """With `by`, each group's own model. The model itself then describes the fit to all rows together."""

        def alone(group: GroupModel) -> Model:
            return Model(replace(self.fitted, overall=group, groups={}), replace(self.layout, by=None))

        return {name: alone(group) for name, group in self.fitted.groups.items()}

    def save(self, path: str | os.PathLike[str]) -> None:
        write_model(path, self.fitted, self.layout)

    def apply(self, observed: Observed | None = None, data: Any = None, **columns: Column) -> "Result":
        """Shrink other rows without fitting again.

        Columns have the names that they had in the fit, `observed` too if it is None. Pass `covariates`,
        `toward`, `biased`, `by` and so on again only if they were arrays, or have other names now.
        """
        layout = self.layout_for(observed, **columns)
        units = find_units(layout, layout.observed, data) if isinstance(layout.observed, Grouped) else None
        layout, given = (units.layout, Columns(units.frame)) if units else (layout, columns_of(data))
        table = read_table(layout, given, self.fitted.settings.scale)
        self._require_same_shape(table)
        return Result(self, table, in_sample=False, units=units)

    def predict(self, data: Any = None, **columns: Column) -> "Result":
        """Like `apply`, for rows that have covariates but no observation."""
        return self.apply(Unobserved(self.layout.observed), data, **columns)

    def transform(
        self, observed: Observed | None, data: Any, *, name: str = "shrunk", **columns: Column
    ) -> Any:
        """Like `apply`, but return `data` with the new columns. A lazy table stays lazy."""
        source = as_source(data)
        if source is None:
            return self.apply(observed, data, **columns).to_frame(name)
        layout = self.layout_for(observed, **columns)
        if isinstance(layout.observed, Grouped):
            return source.adopt(as_frame(self.apply(observed, data, **columns).to_frame(name)))
        return source.with_columns(partial(self._new_columns, layout, name))

    def _new_columns(self, layout: Layout, name: str, piece: Columns) -> dict[str, Any]:
        table = Table(piece.frame, layout.read(piece, self.fitted.settings.scale), borrowed=False)
        self._require_same_shape(table)
        return Result(self, table, in_sample=False).new_columns(name)

    def layout_for(self, observed: Observed | None, **columns: Column) -> Layout:
        """Which columns to read for new rows."""
        return layout_for(self.layout, self.fitted.settings, observed, columns)

    def _require_same_shape(self, table: Table) -> None:
        design, covariates = self.fitted.overall.design, table.rows.covariates
        if design.names and (covariates is None or len(covariates.names) != len(design.names)):
            given = len(covariates.names) if covariates else 0
            raise InputError(f"the model has {len(design.names)} covariates, but these rows have {given}")
        places = zip(covariates.names if covariates else (), design.names, strict=False)
        if any(name in design.names and name != old for name, old in places):
            raise InputError(f"give the covariates in the order of the fit: {', '.join(design.names)}")


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote."""
    return Model(*read_model(path))


class Result(Views):
    """Shrunken estimates for each row, with their errors, and the model behind them."""

    model: Model
    units: Units | None

    def __init__(self, model: Model, table: Table, *, in_sample: bool, units: Units | None = None) -> None:
        super().__init__(model.fitted, table, in_sample=in_sample)
        vars(self).update(model=model, units=units)

    def _notes(self) -> list[str]:
        return list(about_units(self.units, self.model.within_variance)) if self.units else []

    def _usual_label(self) -> Column:
        return self.units and self.units.unmatched.columns

    @property
    def unmatched(self) -> Any:
        """For `Grouped` rows, a table of the ids that were left out because the table of units lacks them."""
        return self.units and self.units.unmatched.to_native()

    @property
    def coefficients(self) -> dict[str, float]:
        return self.model.coefficients

    def adding_up_to(self, total: Any, *, weights: Column = None, by: Column = None) -> "Result":
        """The result with its rows moved so that the weighted estimates add up to a known total.

        With `by`, each group has a total: give a dict, or a column that holds it on each of the group's rows.
        "raw" is the weighted total of the raw values.
        """
        table = moved_table(self, total, weights, by)
        return Result(self.model, table, in_sample=self.in_sample, units=self.units)

    def chance_best(self, *, within: Column = None, lowest: bool = False) -> Array:
        """Each row's chance of having the highest true value in its group, or the `lowest`.

        The groups are `within`; by default those of the fit's `within` or `by`, or else the whole table.
        """
        with np.errstate(all="ignore"):
            return chance_best(self, Rivals.of(self, within), -1 if lowest else 1)

    def lift(self, control: Column, *, within: Column = None) -> Lift:
        """How far each row's true value is above that of its group's control, which is uncertain too.

        `control` is true for one row of each group. The groups are as for `chance_best`.
        """
        with np.errstate(all="ignore"):
            return lift(self, Rivals.of(self, within), control)

    def new_columns(self, name: str = "shrunk") -> dict[str, Any]:
        columns: dict[str, Any] = {f"{name}_n": self.units.count.astype(int)} if self.units else {}
        if self.units or self.settings.scale.per != 1:
            columns[f"{name}_raw"] = self.raw
        columns[name] = self.estimate
        columns |= {
            f"{name}_{part}": getattr(self, part) for part in ("se", "lower", "upper", "target", "shrinkage")
        }
        return columns | {f"{name}_status": Coded(self.status_codes, [each.label for each in Status])}

    def to_frame(self, name: str = "shrunk") -> Any:
        """The input table, in its own library and order, with the new columns. For arrays, a Polars table."""
        return with_columns(self.table.frame, self.new_columns(name))
