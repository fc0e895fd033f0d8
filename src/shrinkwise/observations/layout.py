"""Which column plays which part."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkwise.core.arrays import Array
from shrinkwise.core.labels import Labels, Names
from shrinkwise.core.rows import SKIPS, Covariates, Factors, Rows, Structure
from shrinkwise.errors import InputError, unknown
from shrinkwise.models.settings import Scale
from shrinkwise.observations.adjustment import Adjustment
from shrinkwise.observations.arguments import (
    Unsaved,
    holds_labels,
    lists_names,
    named_columns,
    names_in,
    savable,
    split_columns,
)
from shrinkwise.observations.base import Observed, full, one_number
from shrinkwise.observations.places import Neighbours, Place
from shrinkwise.tables.columns import Column, Columns


@dataclass(frozen=True, eq=False)
class KnownTotal:
    """What is kept of a total that the estimates were made to add up to.

    A row moves by its weight, times its squared error, times its group's Lagrange multiplier.
    """

    weights: Column
    by: Column
    groups: Names = field(default_factory=lambda: np.zeros(0, str))
    """Sorted."""
    multipliers: Array = field(default_factory=lambda: np.zeros(0))
    unit: float = 1
    """What errors are measured in, which keeps their squares finite."""

    def read(self, columns: Columns) -> tuple[Labels, Array]:
        """Each row's group and weight."""
        groups = Labels.alike(len(columns)) if self.by is None else columns.labels(self.by, "by")
        weights = columns.numbers(1.0 if self.weights is None else self.weights, "weights").weights()
        return groups, full(weights, columns)


@dataclass(frozen=True, eq=False)
class Layout:
    observed: Observed
    toward: Column = None
    biased: Column = None
    biased_se: Column = None
    error_covariance: Column = None
    covariates: Any = None
    categories: Any = None
    within: Column = None
    by: Column = None
    loss_weights: Column = None
    truth: Column = None
    factors: Any = None
    over: Column = None
    near: Place | None = None
    skip: Column = None
    dates: bool | None = None
    """Whether the fit's times were dates, if that is known."""
    adjustment: Adjustment | None = None
    """What the fit learnt of the factors that vary within `Grouped` units, which reading takes out."""
    known_total: KnownTotal | None = None
    """If the model keeps one, how rows are moved toward it."""

    @property
    def has_covariates(self) -> bool:
        empty = isinstance(self.covariates, list | tuple | Mapping) and not self.covariates
        return bool(self.categories) or not (self.covariates is None or empty)

    @property
    def has_structure(self) -> bool:
        return any(each is not None for each in (self.within, self.factors, self.over, self.near))

    def resolved(self, columns: Columns) -> "Layout":
        """Settle what the columns' types decide, so that all pieces of a table and later tables agree."""
        for name in PARTS:
            _refuse_numbered_columns(name, getattr(self, name), columns)
        if not (isinstance(self.categories, str | None) or lists_names(self.categories)):
            raise InputError("categories must be column names")
        covariates, dates = named_columns(self.covariates) or {}, self.dates
        text = [name for name, each in covariates.items() if columns.is_text(each)]
        categories = tuple(dict.fromkeys([*text, *names_in(self.categories)]))
        if self.over is not None:
            times, dates = self._times(columns)
            dates = None if np.isnan(times).all() and columns.is_text(self.over) else dates
        return replace(self, categories=categories, factors=self.named_factors(columns), dates=dates)

    def named_factors(self, columns: Columns) -> dict[str, Column] | None:
        factors = self.factors
        is_one = holds_labels(factors) and (columns.frame is None or len(factors) == len(columns))
        if is_one and not (lists_names(factors) and all(map(columns.has, factors))):
            return {"factor": factors}
        return None if factors is None else split_columns(factors, "factor")

    def structure(self, columns: Columns) -> Structure | None:
        def title(argument: Column, otherwise: str) -> str:
            return "" if argument is None else ", ".join(names_in(savable(argument, columns))) or otherwise

        if not self.has_structure:
            return None
        return Structure(
            title(self.within, "group"),
            title(self.over, "time"),
            ", ".join(title(each, name) for name, each in self.near.columns().items()) if self.near else "",
            self.over is not None and self.dates is not False,
            self.near.names(columns) if isinstance(self.near, Neighbours) else None,
        )

    def without_arrays(self, columns: Columns) -> "Layout":
        """The layout as a model keeps it."""
        saved = {name: savable(getattr(self, name), columns) for name in PARTS if name != "near"}
        if isinstance(saved["biased"], tuple) and self.biased_se is not None:
            each_se = tuple(savable(each, columns) for each in self._each_se(dict.fromkeys(saved["biased"])))
            saved["biased_se"] = Unsaved() if Unsaved() in each_se else each_se
        saved["categories"], saved["skip"] = self.categories, None
        own = {
            name: savable(each, columns)
            for name, each in vars(self.observed).items()
            if name not in ("coefficients", "like", "family")
        }
        saved["observed"] = replace(self.observed, **own)  # type: ignore[type-var]
        near = Neighbours(self.near.id) if isinstance(self.near, Neighbours) else self.near
        saved["near"] = near and near.with_columns(lambda _, column: savable(column, columns))
        return replace(self, **saved)

    @np.errstate(all="ignore")
    def read(self, columns: Columns, scale: Scale) -> Rows:
        rows = self.observed.read(columns, scale)
        more = {} if self.biased is None else self._biased(columns, scale)
        if self.toward is not None:
            more["target"] = self._means(columns, scale, self.toward, "toward")
        more["covariates"] = self._covariates(columns)
        for name in ("within", "by"):
            if (column := getattr(self, name)) is not None:
                more[name] = columns.labels(column, name)
        if self.loss_weights is not None:
            more["loss_weight"] = full(columns.numbers(self.loss_weights, "loss_weights").weights(), columns)
        if self.truth is not None:
            more["truth"] = self._means(columns, scale, self.truth, "truth")
        if factors := named_columns(self.factors):
            labels = tuple(columns.labels(column, f'factor "{name}"') for name, column in factors.items())
            more["factors"] = Factors(tuple(factors), labels)
        if self.over is not None:
            more["time"] = self._times(columns)[0]
        if self.near:
            more |= self.near.read(columns)
        # Observations that were all single values are spread over the rows that later arguments brought.
        rows = replace(rows if len(rows) == len(columns) else rows[np.zeros(len(columns), np.intp)], **more)
        if self.skip is None:
            return rows
        # A row that is skipped has no precision, and so no fit can learn from it.
        skip = skip_codes(columns, self.skip)
        size = None if rows.size is None else np.where(skip, np.nan, rows.size)
        df = None if rows.df is None else np.where(skip, 0, rows.df)
        return replace(rows, noise=np.where(skip, np.nan, rows.noise), size=size, df=df, skip=skip)

    def _times(self, columns: Columns) -> tuple[Array, bool]:
        times, dates = columns.times(self.over, "over")
        if not np.ndim(times) and self.dates is None:
            raise InputError("over must be a column, or have a time for each row")
        if self.dates not in (None, dates) and not np.isnan(times).all():
            had, has = ("dates", "numbers") if self.dates else ("numbers", "dates")
            raise InputError(f"over holds {has}, but the times of the fit are {had}; write them alike")
        return full(times, columns), dates

    def _means(self, columns: Columns, scale: Scale, column: Column, argument: str) -> Array:
        """Read numbers that are in the results' units."""
        numbers = columns.numbers(column, argument)
        values = numbers.positive("a ratio") if scale.log else numbers.finite("a target")
        if argument != "biased":
            low, high = map(scale.to_user, self.observed.distribution.range)
            numbers.within(low, high, f"is outside the range of these estimates, {low:g} to {high:g}")
        return full(scale.from_user(values), columns)

    def _biased(self, columns: Columns, scale: Scale) -> dict[str, Any]:
        several = named_columns(self.biased)
        if several == {}:
            raise InputError("biased is empty; give at least one biased estimate")
        several = several or {"biased": self.biased}
        each_biased = [self._means(columns, scale, each, "biased") for each in several.values()]
        biased = np.array(each_biased) if len(each_biased) > 1 else each_biased[0][None]
        found = {"target": biased[0], "biased": biased.T}
        weights = np.ones((len(biased), 1))
        if self.biased_se is not None:
            given = (columns.numbers(each, "biased_se") for each in self._each_se(several))
            se = np.array([full(each.not_negative("a standard error"), columns) for each in given])
            noise = np.square(se / scale.per)
            weights = np.where(np.isnan(biased + noise), 0, 1 / np.maximum(noise, 1e-300))
            found["target_noise"] = np.minimum(1 / weights.sum(axis=0), 1e300)
            weights = np.maximum(weights / np.maximum(weights.max(axis=0), 1e-300), 1e-30)
        if len(biased) > 1:
            # An estimate that is missing from a row takes the mean of the row's others.
            mean = np.nansum(weights * biased, axis=0) / (weights * ~np.isnan(biased)).sum(axis=0)
            found |= {"target": mean, "biased": np.where(np.isnan(biased), mean, biased).T}
        if self.error_covariance is not None:
            shared = columns.numbers(self.error_covariance, "error_covariance")
            shared.refuse(~np.isfinite(shared.values), "is not a covariance; use 0 for independent errors")
            found["shared_noise"] = full(shared.values, columns)
        return found

    def _each_se(self, several: Mapping[str, Column]) -> list[Column]:
        given = self.biased_se
        if isinstance(given, Mapping) and given.keys() == several.keys():
            return [given[name] for name in several]
        if isinstance(given, list | tuple) and len(given) == len(several):
            return list(given)
        if len(several) == 1 or isinstance(given, str) or one_number(given) is not None:
            return [given] * len(several)
        raise InputError(f"biased_se must have an entry for each of the {len(several)} biased estimates")

    def _covariates(self, columns: Columns) -> Covariates | None:
        given, categories = named_columns(self.covariates), self.categories or ()
        if given is None and self.covariates is not None:
            numbers = columns.matrix(self.covariates, "covariates")
            names = [f"x{j + 1}" for j in range(numbers.shape[1])]
        else:
            names = [name for name in given or () if name not in categories]
            numbers = np.empty((len(names), len(columns)))
            for row, name in zip(numbers, names, strict=True):
                row[:] = columns.numbers((given or {})[name], f'covariate "{name}"').finite("a covariate")
            numbers = numbers.T
        labels = tuple(
            columns.labels((given or {}).get(name, name), f'covariate "{name}"') for name in categories
        )
        return Covariates((*names, *categories), numbers, labels) if names or labels else None


PARTS: tuple[str, ...] = tuple(
    name for name in Layout.__match_args__ if name not in ("observed", "dates", "adjustment", "known_total")
)
"""The options that name columns."""


def _refuse_numbered_columns(option: str, argument: Any, columns: Columns) -> None:
    """A list of numbers is a value for each row, though pandas may name columns by numbers."""
    is_short = isinstance(argument, list | tuple) and len(argument) != len(columns)
    for each in argument if is_short else ():
        if isinstance(each, Integral) and columns.has(str(each)):
            raise InputError(
                f'one of {option} is {each}, which is also the name of a column; give "{each}" in quotes'
            )


def skip_codes(columns: Columns, skip: Column) -> NDArray[np.int8]:
    reasons = columns.labels(skip, "skip")
    for reason in reasons.counts().keys() - {"", *SKIPS}:
        raise unknown("reason to skip a row", reason, SKIPS)
    codes = [SKIPS.index(name) + 1 if name in SKIPS else 0 for name in reasons.names]
    return np.array([*codes, 0], np.int8)[reasons.codes]
