"""A fitted model, and the result of applying it."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from shrinkwise.api.options import AS_FITTED
from shrinkwise.api.result import Result
from shrinkwise.errors import InputError
from shrinkwise.model_files.file import read_model, write_model
from shrinkwise.models.table import TableModel
from shrinkwise.observations.base import Observed, Unobserved
from shrinkwise.observations.grouped import Grouped
from shrinkwise.observations.layout import PARTS, Layout
from shrinkwise.observations.places import Near
from shrinkwise.observations.reuse import layout_for, with_total
from shrinkwise.observations.table import Table, opened, read_table
from shrinkwise.tables.columns import Column, Columns
from shrinkwise.tables.frames import as_frame
from shrinkwise.tables.sources import as_source


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What a fit learnt. It can be saved, and applied to other rows.

    `fit_model`, `load` and `Result.model` give one.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> model = sw.fit_model(sw.Normal([1.0, 3.0, 5.0, 7.0, 9.0], se=1), method="reml")
    >>> round(model.spread, 2), round(model.coefficients["intercept"], 2)
    (9.0, 5.0)
    """

    _fitted: TableModel
    _layout: Layout

    def __repr__(self) -> str:
        family, count = self._fitted.settings.family, self._fitted.overall.count
        return f'<Model: {family.name}, method "{self.method}", from {count:,} rows>'

    @property
    def method(self) -> str:
        """The name of the method that made the fit."""
        return self._fitted.settings.method

    @property
    def spread(self) -> float:
        """The variance of the true values about their targets: λ, or metafor's τ². NaN with too few rows."""
        rule = self._fitted.overall.rule
        return rule.true_variance() * self._fitted.settings.scale.per**2 if rule else math.nan

    @property
    def group_spread(self) -> float:
        """With `within`, the variance between groups; `spread` is then that of units about their group."""
        rule = self._fitted.overall.rule
        return rule.group_variance() * self._fitted.settings.scale.per**2 if rule else math.nan

    @property
    def within_variance(self) -> float:
        """If variances were estimated, that of a typical value of weight 1 about its unit's mean."""
        noise = self._fitted.overall.noise
        return noise.variance if noise else math.nan

    @property
    def coefficients(self) -> dict[str, float]:
        """The target's coefficients by name. A category's are relative to its first level."""
        found = self._fitted.coefficients(self._fitted.overall)
        return dict(zip(found.names, found.values.tolist(), strict=True)) if found else {}

    @property
    def coefficient_se(self) -> dict[str, float]:
        """The standard errors of `coefficients`."""
        found = self._fitted.coefficients(self._fitted.overall)
        return dict(zip(found.names, found.se.tolist(), strict=True)) if found else {}

    @property
    def prior_parameters(self) -> dict[str, float]:
        """A conjugate prior's usual parameters, such as "alpha" and "beta", or "shape" and "rate".

        They are for rates per 1, whatever `per` is. Those that vary with the target are left out, and all are
        if the prior is not one conjugate distribution, as with "auto".
        """
        rule = self._fitted.overall.rule
        return rule.prior_parameters() if rule else {}

    @property
    def groups(self) -> dict[str, "Model"]:
        """With `by`, each group's own model. The model itself then describes the fit to all rows together."""
        alone, layout = replace(self._fitted, groups={}), replace(self._layout, by=None)
        return {name: Model(replace(alone, overall=fit), layout) for name, fit in self._fitted.groups.items()}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON that holds no code, and that every later release opens.

        Parameters
        ----------
        path : str or path
            The file to write. `load` reads it.

        Examples
        --------
        >>> import shrinkwise as sw
        >>> model = sw.fit_model(sw.Binomial("hits", "at_bats"), sw.demo.players(), covariates=["position"])
        >>> model.save("model.json")
        """
        write_model(path, self._fitted, self._layout)

    def apply(
        self,
        observed: Observed | None = None,
        data: Any = None,
        *,
        toward: Column = AS_FITTED,
        biased: Column = AS_FITTED,
        biased_se: Column = AS_FITTED,
        error_covariance: Column = AS_FITTED,
        covariates: Any = AS_FITTED,
        within: Column = AS_FITTED,
        factors: Any = AS_FITTED,
        over: Column = AS_FITTED,
        near: Near = AS_FITTED,
        by: Column = AS_FITTED,
        loss_weights: Column = AS_FITTED,
        total_weights: Column = AS_FITTED,
        total_by: Column = AS_FITTED,
        skip: Column = None,
    ) -> Result:
        """Shrink other rows without fitting again.

        With `over`, a row at a unit and time that the model has seen is taken as that same observation, and
        a later time continues the unit's series.

        Parameters
        ----------
        observed : Normal, Binomial, ..., optional
            What was observed in the new rows; by default, the columns that the fit read.
        data : table, optional
            As for `shrink`.
        toward, biased, biased_se, error_covariance, covariates, within, factors, over, near, by, loss_weights
            Needed only if they were arrays in the fit, or have other names now. Keep the fit's order.
            `by=None` uses the fit to all groups together.
        total_weights, total_by
            Likewise, if `fit_model` was given a total.
        skip : column, optional
            As for `shrink`.

        Returns
        -------
        Result

        Examples
        --------
        >>> import shrinkwise as sw
        >>> model = sw.fit_model(sw.Binomial("hits", "at_bats"), sw.demo.players(), covariates=["position"])
        >>> model.apply(data={"hits": [3, 0], "at_bats": [4, 0], "position": ["catcher", "pitcher"]}).status
        array(['ok', 'predicted'], dtype=object)
        """
        return self._apply(self._layout_for(observed, locals()), data)

    def predict(
        self,
        data: Any = None,
        *,
        toward: Column = AS_FITTED,
        biased: Column = AS_FITTED,
        biased_se: Column = AS_FITTED,
        error_covariance: Column = AS_FITTED,
        covariates: Any = AS_FITTED,
        within: Column = AS_FITTED,
        factors: Any = AS_FITTED,
        over: Column = AS_FITTED,
        near: Near = AS_FITTED,
        by: Column = AS_FITTED,
        loss_weights: Column = AS_FITTED,
        total_weights: Column = AS_FITTED,
        total_by: Column = AS_FITTED,
        skip: Column = None,
    ) -> Result:
        """Estimate rows in which nothing was observed, from their covariates, groups, times and places.

        Parameters
        ----------
        data : table, optional
            A row for each prediction, even if the model was fitted to `Grouped` rows.
        toward, biased, biased_se, error_covariance, covariates, within, factors, over, near, by, loss_weights
            As for `apply`.
        total_weights, total_by
            Likewise, if `fit_model` was given a total.
        skip : column, optional
            As for `shrink`.

        Returns
        -------
        Result

        Examples
        --------
        >>> import shrinkwise as sw
        >>> model = sw.fit_model(sw.Binomial("hits", "at_bats"), sw.demo.players(), covariates=["position"])
        >>> catcher, pitcher = model.predict({"position": ["catcher", "pitcher"]}).estimate
        >>> bool(catcher > pitcher)
        True
        """
        return self._apply(self._layout_for(Unobserved(self._layout.observed), locals()), data)

    def transform(
        self,
        observed: Observed | None,
        data: Any,
        *,
        name: str = "shrunk",
        toward: Column = AS_FITTED,
        biased: Column = AS_FITTED,
        biased_se: Column = AS_FITTED,
        error_covariance: Column = AS_FITTED,
        covariates: Any = AS_FITTED,
        within: Column = AS_FITTED,
        factors: Any = AS_FITTED,
        over: Column = AS_FITTED,
        near: Near = AS_FITTED,
        by: Column = AS_FITTED,
        loss_weights: Column = AS_FITTED,
        total_weights: Column = AS_FITTED,
        total_by: Column = AS_FITTED,
        skip: Column = None,
    ) -> Any:
        """Like `apply`, but return the table with its new columns. A lazy table stays lazy.

        Parameters
        ----------
        observed
            As for `apply`.
        data : table or Batches
            As for `fit_model`.
        name : str
            As for `Result.to_frame`.
        toward, biased, biased_se, error_covariance, covariates, within, factors, over, near, by, loss_weights
            As for `apply`.
        total_weights, total_by
            Likewise, if `fit_model` was given a total.
        skip : column, optional
            As for `shrink`.

        Returns
        -------
        table

        Examples
        --------
        >>> import shrinkwise as sw
        >>> model = sw.fit_model(sw.Binomial("hits", "at_bats"), sw.demo.players(), covariates=["position"])
        >>> model.transform(None, sw.demo.players().lazy()).collect().columns[-2:]
        ['shrunk_shrinkage', 'shrunk_status']
        """
        layout, source = self._layout_for(observed, locals()), as_source(data)
        if source is None:
            return self._apply(layout, data).to_frame(name)
        if isinstance(layout.observed, Grouped):
            return source.adopt(as_frame(self._apply(layout, data).to_frame(name)))
        return source.with_columns(partial(self._new_columns, layout, name))

    def _layout_for(self, observed: Observed | None, arguments: Mapping[str, Any]) -> Layout:
        """Which columns to read for new rows."""
        columns = {name: arguments[name] for name in PARTS if arguments.get(name, AS_FITTED) is not AS_FITTED}
        layout = layout_for(self._layout, self._fitted.settings, observed, columns)
        totals = {part: arguments.get(f"total_{part}", AS_FITTED) for part in ("weights", "by")}
        return with_total(layout, {part: each for part, each in totals.items() if each is not AS_FITTED})

    def _apply(self, layout: Layout, data: Any) -> Result:
        layout, columns, units = opened(layout, data, fitting=False)
        return self._result(read_table(layout, columns, self._fitted.settings.scale, units))

    def _new_columns(self, layout: Layout, name: str, piece: Columns) -> dict[str, Any]:
        rows = layout.read(piece, self._fitted.settings.scale)
        if layout.known_total:
            # An engine fetches only the columns that it sees being read.
            layout.known_total.read(piece)
        return self._result(Table(piece.frame, rows, borrowed=False, layout=layout))._new_columns(name)

    def _result(self, table: Table) -> Result:
        fitted = self._fitted.overall.design.names
        given = table.rows.covariates.names if table.rows.covariates else ()
        if fitted and len(given) != len(fitted):
            raise InputError(f"the model has {len(fitted)} covariates, but these rows have {len(given)}")
        if any(name in fitted and name != old for name, old in zip(given, fitted, strict=False)):
            raise InputError(f"give the covariates in the order of the fit: {', '.join(fitted)}")
        return Result(self, table, in_sample=False)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote, in this release or any before it.

    Parameters
    ----------
    path : str or path
        The model's file.

    Returns
    -------
    Model

    Examples
    --------
    >>> import shrinkwise as sw
    >>> sw.fit_model(sw.Normal([1.0, 3.0, 5.0, 7.0], se=1), method="reml").save("model.json")
    >>> sw.load("model.json").method
    'reml'
    """
    return Model(*read_model(path))
