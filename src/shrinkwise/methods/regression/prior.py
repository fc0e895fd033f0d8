"""The prior on the coefficients, from the user's units and names to a design's columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.design import Design
from shrinkwise.errors import InputError, quoted, unknown


@dataclass(frozen=True)
class CoefficientPrior:
    """Coefficients of `design` = `mean` + `root`·u, where u is normal with an unknown multiple of I."""

    design: Design
    mean: Array
    root: Array
    free_intercept: bool


@dataclass(frozen=True)
class PriorOptions:
    """As `regress` was given them."""

    mean: Any = None
    covariance: Any = None
    intercept: bool = True
    per: float = 1
    """The mean is in the units of the results, which are rates per so many."""

    @property
    def is_fitted(self) -> bool:
        return isinstance(self.mean, str) and self.mean == "fitted"

    def resolve(self, clean: Design, rows: int) -> CoefficientPrior:
        """`clean` lacks the redundant columns. They stay out unless the user's prior might name them."""
        design = _every_column(clean)
        if self.intercept and rows > clean.width and self.covariance is None and self.mean is None:
            design = _every_level(clean)
        names = design.column_names()
        mean = np.zeros(design.width)
        if self.mean is not None and not self.is_fitted:
            given = self._by_coefficient("prior_mean", self.mean, names)
            mean[design.width - len(given) :] = given / self.per
        root = self._root(design, names)
        free = self.intercept and len(root) < design.width
        root = np.pad(root, ((design.width - len(root), 0), (0, 0)))
        own = np.linalg.solve(design.to_user_units(), np.column_stack([mean, root])).astype(float)
        return CoefficientPrior(design, own[:, 0], own[:, 1:], free)

    def _root(self, design: Design, names: list[str]) -> Array:
        """A square root of the covariance of the slopes, or of the intercept and the slopes."""
        if self.covariance is None:
            # One unit of prior sd moves the predictions equally, whichever covariate it is spent on.
            size = design.sd if self.intercept else np.hypot(design.sd, design.mean)
            scales = np.ones(design.width - 1)
            scales[: len(design.kept)] = 1 / size[design.kept]
            return np.diag(scales)
        covariance = self._by_coefficient("prior_covariance", self.covariance, names)
        return _square_root(np.diag(covariance) if covariance.ndim == 1 else covariance)

    def _by_coefficient(self, option: str, given: Any, names: list[str]) -> Array:
        """One entry for each slope, with the intercept's first if the user gave it."""
        is_mean = option == "prior_mean"
        allowed = names if self.intercept else names[1:]
        if isinstance(given, Mapping):
            if strangers := [name for name in given if name not in allowed]:
                raise unknown(f"coefficient in {option}", strangers[0], allowed)
            wanted = allowed if "intercept" in given else names[1:]
            if not is_mean and (absent := [name for name in wanted if name not in given]):
                raise InputError(f"{option} has no entry for {quoted(absent[:5])}; give one for every slope")
            given = [given.get(name, 0) for name in wanted]
        try:
            values = np.array(given, dtype=float)
        except (TypeError, ValueError):
            raise InputError(f"{option} is {given!r}; give a number, an array, or a dict by name") from None
        if not np.isfinite(values).all():
            raise InputError(f"{option} holds {values[~np.isfinite(values)][0]}; every entry must be finite")
        if not values.ndim:
            return np.full(len(names) - 1, values)
        if values.ndim > (1 if is_mean else 2) or set(values.shape) not in ({len(allowed)}, {len(names) - 1}):
            also = ', with or without "intercept" first' if self.intercept else ""
            raise InputError(
                f"{option} has shape {values.shape}, but there are {len(names) - 1} slopes; "
                f"give entries for {quoted(names[1:21])}{also}"
            )
        return values


def _every_level(design: Design) -> Design:
    """Give the first level a column too. A prior that left one level out would single it out."""
    levels = (replace(each, kept=np.full(len(each.kept), each.kept.any())) for each in design.categories)
    return replace(design, categories=tuple(levels))


def _every_column(design: Design) -> Design:
    levels = (replace(each, kept=np.ones(len(each.kept), bool)) for each in design.categories)
    sd = np.where(design.sd > 0, design.sd, np.where(design.mean == 0, 1, np.abs(design.mean)))
    return replace(design, sd=sd, kept=np.arange(len(sd)), categories=tuple(levels))


def _square_root(covariance: Array) -> Array:
    """Take the root of the correlations, so that slopes in very different units all keep their digits."""
    if (least := covariance.diagonal().min(initial=0)) < 0:
        raise InputError(f"prior_covariance has the variance {least}; it must be 0 or more")
    sd = np.sqrt(covariance.diagonal())
    divisor = np.where(sd > 0, sd, 1)
    correlation = covariance / divisor / divisor[:, None]
    variances, axes = np.linalg.eigh(correlation)
    if not np.allclose(correlation, correlation.T, atol=1e-6) or (variances < -1e-6).any():
        raise InputError(
            "prior_covariance is not a covariance: it must be symmetric and positive semi-definite"
        )
    return sd[:, None] * (axes * np.sqrt(np.abs(variances)))[:, variances > 1e-14]
