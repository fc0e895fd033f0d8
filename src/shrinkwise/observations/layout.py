"""Which column plays which part."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.rows import Covariates, Rows
from shrinkwise.core.storage import stored
from shrinkwise.errors import InputError
from shrinkwise.models.settings import Scale
from shrinkwise.observations.base import Observed, full, one_number
from shrinkwise.tables.columns import Column, Columns
from shrinkwise.tables.frames import as_frame


@stored("array-argument")
@dataclass(frozen=True)
class Unsaved:
    """Stands, in a model, for an argument that was an array. Rows that are new need their own."""

    names: tuple[str, ...] = ()
    """If it was several arrays, their names."""


@stored("layout")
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

    @property
    def has_covariates(self) -> bool:
        empty = isinstance(self.covariates, list | tuple | Mapping) and not self.covariates
        return bool(self.categories) or not (self.covariates is None or empty)

    def resolved(self, columns: Columns) -> "Layout":
        """Settle which covariates are categories, so that all pieces of a table and later tables agree."""
        layout = replace(self, categories=_names(self.categories, "categories"))
        given = _named_columns(self.covariates)
        if given is None:
            return layout
        text = [name for name, column in given.items() if columns.is_text(column)]
        return replace(layout, categories=tuple(dict.fromkeys([*text, *layout.categories])))

    def without_arrays(self, columns: Columns) -> "Layout":
        """Keep only names and single numbers: a model holds none of the table."""

        def savable(argument: Any) -> Any:
            if argument is None or isinstance(argument, str | Unsaved):
                return argument
            if (value := one_number(argument)) is not None:
                return value
            if _lists_names(argument) and all(map(columns.has, argument)):
                return tuple(map(str, argument))
            return Unsaved()

        saved = {name: savable(value) for name, value in vars(self).items() if name != "observed"}
        for name in ("biased", "covariates"):
            if isinstance(saved[name], Unsaved):
                saved[name] = Unsaved(names_in(getattr(self, name)))
        if isinstance(saved["biased"], tuple) and self.biased_se is not None:
            each_se = tuple(map(savable, self._each_se(dict.fromkeys(saved["biased"]))))
            saved["biased_se"] = Unsaved() if Unsaved() in each_se else each_se
        own = {name: savable(value) for name, value in vars(self.observed).items() if name != "coefficients"}
        saved |= {"observed": replace(self.observed, **own), "categories": self.categories}  # type: ignore[type-var]
        return Layout(**saved)

    def column_names(self) -> list[str]:
        """Every column that is read by name."""
        arguments = [*vars(self.observed).values(), *vars(self).values()]
        listed = (
            each
            for argument in arguments
            for each in (argument if isinstance(argument, list | tuple) else [argument])
        )
        return list(dict.fromkeys(each for each in listed if isinstance(each, str)))

    def read(self, columns: Columns, scale: Scale) -> Rows:
        with np.errstate(all="ignore"):
            rows = self.observed.read(columns, scale)
            more = {
                **self._targets(columns, scale),
                "covariates": self._covariates(columns),
                "within": None if self.within is None else columns.labels(self.within, "within"),
                "by": None if self.by is None else columns.labels(self.by, "by"),
                "loss_weight": self._loss_weights(columns),
                "truth": None if self.truth is None else self._means(columns, scale, self.truth, "truth"),
            }
        # Observations that were all single values are spread over the rows that later arguments brought.
        return replace(rows if len(rows) == len(columns) else rows[np.zeros(len(columns), np.intp)], **more)

    def _means(self, columns: Columns, scale: Scale, column: Column, argument: str) -> Array:
        """Read numbers that are in the results' units."""
        numbers = columns.numbers(column, argument)
        values = numbers.positive("a ratio") if scale.log else numbers.finite("a target")
        if argument != "biased":
            low, high = map(scale.to_user, self.observed.distribution.range)
            numbers.within(low, high, f"is outside the range of these estimates, {low:g} to {high:g}")
        return full(scale.from_user(values), columns)

    def _targets(self, columns: Columns, scale: Scale) -> dict[str, Any]:
        if self.biased is None and self.toward is None:
            return {}
        if self.biased is None:
            return {"target": self._means(columns, scale, self.toward, "toward")}
        several = _named_columns(self.biased)
        if several == {}:
            raise InputError("biased is empty; give at least one biased estimate")
        several = several or {"biased": self.biased}
        each_biased = [self._means(columns, scale, each, "biased") for each in several.values()]
        biased = np.array(each_biased) if len(each_biased) > 1 else each_biased[0][None]
        found = {"target": biased[0], "biased": biased.T}
        weights = np.ones((len(biased), 1))
        if self.biased_se is not None:
            noise = np.array([self._biased_noise(columns, scale, each) for each in self._each_se(several)])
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

    def _biased_noise(self, columns: Columns, scale: Scale, se: Column) -> Array:
        return full(
            np.square(columns.numbers(se, "biased_se").not_negative("a standard error") / scale.per), columns
        )

    def _loss_weights(self, columns: Columns) -> Array | None:
        if self.loss_weights is None:
            return None
        weights = columns.numbers(self.loss_weights, "loss_weights")
        weights.refuse(
            np.isnan(weights.amount("a weight")), "is missing; give a row that doesn't matter the weight 0"
        )
        return full(weights.values, columns)

    def _covariates(self, columns: Columns) -> Covariates | None:
        given, categories = _named_columns(self.covariates), self.categories or ()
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


def _names(argument: Any, name: str) -> tuple[str, ...]:
    names = () if argument is None else (argument,) if isinstance(argument, str) else argument
    if not _lists_names(names):
        raise InputError(f"{name} must be column names")
    return tuple(map(str, names))


def _named_columns(argument: Any) -> dict[str, Column] | None:
    """Read a name, several names, a dict of arrays or a data frame. None if `argument` is a bare array."""
    if isinstance(argument, str):
        return {argument: argument}
    if isinstance(argument, Mapping):
        return {str(name): column for name, column in argument.items()}
    if hasattr(argument, "columns"):
        return {str(name): series.to_native() for name, series in as_frame(argument).to_dict().items()}
    return {str(name): str(name) for name in argument} if _lists_names(argument) else None


def _lists_names(argument: Any) -> bool:
    is_listed = isinstance(argument, Collection) and not isinstance(argument, str | Mapping)
    if not is_listed or hasattr(argument, "columns") or getattr(argument, "ndim", 1) != 1:
        return False
    return all(isinstance(each, str) for each in argument)


def names_in(argument: Any) -> tuple[str, ...]:
    """The names of the covariates or biased estimates in `argument`; none if it is a bare array."""
    return argument.names if isinstance(argument, Unsaved) else tuple(_named_columns(argument) or ())
