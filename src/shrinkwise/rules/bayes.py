"""The rule that gives each row its posterior under a fitted prior."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Mask, Values
from shrinkwise.core.design import Coefficients
from shrinkwise.core.rows import Rows
from shrinkwise.families import Family
from shrinkwise.posterior import Loadings, Posterior, RegressionError, SharedError, Summed
from shrinkwise.prior.mean_table import MeanTable, TableAxes
from shrinkwise.prior.mixture import Prior, part_variance
from shrinkwise.prior.shape import Location
from shrinkwise.prior.terms.curves import CurveEffects
from shrinkwise.prior.terms.effects import Effects
from shrinkwise.rules.base import Inference, Rule

# Rows × parts at a time. NumPy broadcasts slowly along rows shorter than a few thousand.
_BLOCK = 2**17
# A row this many standard deviations beyond the fitted sizes is unlike them.
_UNLIKE = 0.25
# The share of its gain in precision that a trend with size is not given credit for.
_UNEARNED = 0.7


@dataclass(frozen=True)
class BayesRule(Rule):
    """The posteriors under `priors` are averaged with fixed `weights`, which sum to 1.

    No row can tell the priors apart: they stand for different accounts of how the table came about.
    """

    priors: tuple[Prior, ...]
    weights: tuple[float, ...]
    spreads: Array
    """Evenly spaced quantiles of the posterior of the true values' variance; or only its estimate."""
    typical: float
    """A typical true value."""
    caution: float = 1.0
    """Multiplies the variance of each part of a posterior, where the likelihood is only a sketch."""
    hidden_variance: float = 0.0
    """On the link scale, how much more the true values may vary than a wrong likelihood lets them seem to."""
    terms: Effects | None = None
    """Groups, time and place, with the covariates. Their prediction is added to each prior's predictor."""
    plugged_in: bool = False
    """Whether rows had a say in their terms, whose error then widens posteriors but moves no estimate."""
    curves: CurveEffects | None = None
    """In a table with no such structure, a regression with curves, which is added likewise."""
    estimating: Prior | None = None
    """If given, estimates come from this prior, and all else from the others."""
    predicting: Prior | None = None
    """If given, it stands for the others before a row's value is seen."""
    notes: tuple[str, ...] = ()
    table: TableAxes | None = None
    """Given if the rows are many enough to read normal estimates from tables."""

    @property
    def family(self) -> Family:
        return self.priors[0].family

    @property
    def parts(self) -> int:
        return sum(prior.parts for prior in self.priors)

    @property
    def reads_size(self) -> bool:
        trends = (each.trend for prior in self.priors for each in prior.components)
        return any(trend and trend.uses_size for trend in trends) or any(prior.noise for prior in self.priors)

    def estimate(self, rows: Rows) -> Array:
        offset, estimate = self._offset(rows), np.zeros(len(rows))
        for prior, weight, table in self._estimators:
            locations, (value, noise) = prior.predict(rows, *offset)[1], prior.observed(rows)
            if table is None:
                mean = _mean(prior, value, noise, locations)
            else:
                mean, at = table.read(value, noise, locations[0])
                if len(at):
                    mean[at] = _mean(prior, value[at], noise[at], [locations[0].of_rows(at)])
            mean *= weight
            estimate += mean
        return estimate

    def pull(self, rows: Rows) -> Values:
        """The parts' own shrinkages, averaged by their posterior weights."""
        offset, pull = self._offset(rows), 0.0
        for prior, weight, _ in self._estimators:
            update = prior.update(*prior.observed(rows), prior.predict(rows, *offset)[1])
            pull += weight * (update.weights * update.shrinkage).sum(axis=0)
        return pull

    def infer(self, rows: Rows) -> Inference:
        (offset, offset_variance), family = self._offset(rows), self.family
        parts, target, shrinkage, own_variances = [], 0.0, 0.0, []
        plugged = self._plugged_variance(rows, offset_variance)
        for prior, weight in zip(self.priors, self.weights, strict=True):
            predictions, locations = prior.predict(rows, offset, offset_variance)
            value, noise = prior.observed(rows)
            weights, means, moved, spreads = prior.update(value, noise, locations)
            variances = part_variance(family, means, spreads)
            exact = Posterior(family, weights.T, means.T, variances.T)
            # By Tweedie's formula, this is how far the estimate would follow a move in the prior.
            unit = family.variance(exact.mean) + family.coefficients[2] * exact.variance
            shrinkage += weight * np.clip(1 - exact.variance / (noise * unit), 0, 1)
            target += weight * prior.mean(locations)
            own_variances.append(exact.variance)
            # An error in the predictor reaches an estimate in proportion to its shrinkage (Morris 1983).
            variances += np.square(moved * family.link.slope(means)) * (
                predictions[0].linear_variance + plugged + self.hidden_variance
            )
            parts.append((weight * weights, means, variances))
        # Luck and a real trend can act together, so the trend has not earned all of its precision.
        if len(parts) > 1:
            parts[0][2][:] += _UNEARNED * np.maximum(own_variances[1] - own_variances[0], 0)
        weights, means, variances = parts[0] if len(parts) == 1 else map(np.vstack, zip(*parts, strict=True))
        if self.caution != 1:
            variances *= self.caution
        posterior = _posterior(family, weights, means, variances)
        if self._term is None:
            return Inference(posterior, target, shrinkage)
        # Given the terms, only the row's own variance holds it away from them.
        slope = family.link.slope(posterior.mean)
        known = offset_variance * slope**2 / (family.variance(posterior.mean) * rows.noise)
        given = shrinkage / np.maximum(1 - shrinkage * known, shrinkage + 1e-300)
        return Inference(posterior, target, shrinkage, sensitivity=given * slope)

    def prior(self, rows: Rows) -> Posterior:
        (offset, offset_variance), found = self._offset(rows), []
        plugged = self._plugged_variance(rows, offset_variance)
        pairs = zip(self.priors, self.weights, strict=True)
        for prior, weight in pairs if self.predicting is None else [(self.predicting, 1.0)]:
            predictions, locations = prior.predict(rows, offset, offset_variance)
            if self.terms is not None:
                # The predictor only corrects the terms for a row's size, which a forecast doesn't have.
                locations = [
                    at._replace(linear=np.where(rows.noise < np.inf, at.linear, offset)) for at in locations
                ]
            weights, means, variances = prior.moments(len(rows), locations)
            variances += self.family.link.slope(means) ** 2 * (
                predictions[0].linear_variance + plugged + self.hidden_variance
            )
            found.append((np.broadcast_to(weight * weights[:, None], means.shape), means, variances))
        return _posterior(self.family, *(np.vstack(each) for each in zip(*found, strict=True)))

    def shared_error(self, rows: Rows) -> SharedError:
        """That of each prior's coefficients, their disagreement, and the effects'."""
        weights = np.array(self.weights)
        predictors = [prior.components[0].predictor for prior in self.priors]
        errors: list[SharedError] = [
            RegressionError(predictor.matrix(rows), weight * predictor.covariance)
            for predictor, weight in zip(predictors, weights, strict=True)
            if predictor.width
        ]
        if len(self.priors) == 2:
            errors.append(
                Loadings(self._disagreement(rows)[:, None] * np.sqrt(weights[0] * (1 - weights[0])))
            )
        if self._term is not None:
            errors.append(self._term.shared_error(rows))
        return Summed(tuple(errors)) if errors else Loadings(np.zeros((len(rows), 0)))

    def _disagreement(self, rows: Rows) -> Array:
        """The move in each row's prior that would take its estimate from the one account to the other."""
        first, second = (prior.components[0].predictor.at(rows).linear for prior in self.priors)
        gap, seen = first - second + np.zeros(len(rows)), np.flatnonzero(rows.noise < np.inf)
        rows, offset = rows[seen], self._offset(rows[seen])
        first, second = (
            _mean(each, *each.observed(rows), each.predict(rows, *offset)[1]) for each in self.priors
        )
        found, slope = self.infer(rows), self.family.link.slope((first + second) / 2)
        sensitivity = found.shrinkage * slope if found.sensitivity is None else found.sensitivity
        gap[seen] = (first - second) / np.maximum(sensitivity, 1e-3 * slope)
        return gap

    def true_variance(self) -> float:
        return float(np.median(self.spreads))

    def spread_quantiles(self, probabilities: Array) -> Array | None:
        if len(self.spreads) == 1:
            return None
        return np.interp(
            probabilities, (np.arange(len(self.spreads)) + 0.5) / len(self.spreads), self.spreads
        )

    def group_variance(self) -> float:
        if self.terms is None:
            return np.nan
        return float(self.terms.group_variance() * self.family.link.slope(self.typical) ** 2)

    def effects(self) -> dict[str, Any] | None:
        return None if self._term is None else self._term.table()

    def explained(self) -> dict[str, float]:
        return {} if self.terms is None else self.terms.explained()

    def unlike_sizes(self, rows: Rows) -> Mask:
        """The rows that are beyond the sizes of the fit, if its trend with size is taken on trust."""
        trend = self.priors[0].components[0].trend
        if trend is None or self.weights[0] < 1:
            return np.zeros(len(rows), bool)
        position = trend.unclipped_position(rows)
        return (position < trend.low - _UNLIKE) | (position > trend.high + _UNLIKE)

    def knows(self, rows: Rows) -> Mask:
        return super().knows(rows) if self.terms is None else self.terms.knows(rows)

    def coefficients(self) -> Coefficients | None:
        """Those of a learnt family are in the values' own units, as the slopes are at a typical value."""
        named, link = self._linked_coefficients(), self.family.link
        if named is None or not self.family.is_quasi:
            return named
        slope = link.slope(self.typical)
        values = slope * named.values
        values[0] += self.typical - slope * link.forward(self.typical)
        return Coefficients(named.names, values, slope * named.se)

    def _linked_coefficients(self) -> Coefficients | None:
        if self.terms is not None:
            return self.terms.coefficients()
        linked = [each for each in self._estimators if each[0].components[0].predictor.linked]
        predictors = [prior.components[0].predictor for prior, _, _ in linked]
        if predictors[0].design is None or predictors[0].offset != "none":
            return None
        weights = np.array([weight for _, weight, _ in linked])
        weights = weights / weights.sum()
        values = np.array([each.coefficients[each.intercept :] for each in predictors])
        mean = weights @ values
        covariance = (values - mean).T * weights @ (values - mean)
        for weight, each in zip(weights, predictors, strict=True):
            covariance += weight * each.covariance[each.intercept :, each.intercept :]
        named = replace(predictors[0], leading=(), coefficients=mean, covariance=covariance).named()
        return self.curves.added_to(named) if self.curves and named else named

    def findings(self) -> list[str]:
        return [*(() if self._term is None else self._term.findings()), *self.notes]

    @cached_property
    def _estimators(self) -> list[tuple[Prior, float, MeanTable | None]]:
        pairs: Iterator[tuple[Prior, float]] = zip(self.priors, self.weights, strict=True)
        if self.estimating is not None:
            pairs = iter([(self.estimating, 1.0)])
        return [
            (
                prior,
                weight,
                MeanTable(prior, self.table)
                if self.table and MeanTable.suits(prior, self._term is not None)
                else None,
            )
            for prior, weight in pairs
        ]

    @property
    def _term(self) -> Effects | CurveEffects | None:
        return self.terms or self.curves

    def _offset(self, rows: Rows) -> tuple[Values, Values]:
        """What is added to each row's predictor, and its variance."""
        if self.terms is not None and self.plugged_in:
            # The effect of a group that is new is part of its rows' spread.
            return self.terms.forecast(rows)[0], self.terms.group_variance() * ~self.terms.knows(rows)
        return (0.0, 0.0) if self._term is None else self._term.predict(rows)

    def _plugged_variance(self, rows: Rows, offset_variance: Values) -> Values:
        """The part of the terms' error that the priors were not widened by."""
        if self.terms is None or not self.plugged_in:
            return 0.0
        return self.terms.forecast(rows)[1] - offset_variance


def _mean(prior: Prior, value: Array, noise: Array, locations: list[Location]) -> Array:
    mean, size = np.empty(len(value)), max(_BLOCK // prior.parts, 1024)
    for start in range(0, len(value), size):
        block = slice(start, start + size)
        update = prior.update(value[block], noise[block], [each.of_rows(block) for each in locations])
        mean[block] = np.einsum("ji,ji->i", update.weights, update.means)
    return mean


def _posterior(family: Family, weights: Array, means: Array, variances: Array) -> Posterior:
    """From parts × rows. No distribution on a bounded range is wider than one that sits on its two ends."""
    low, high = family.range
    if np.isfinite(high - low):
        np.minimum(variances, 0.99 * (means - low) * (high - means), out=variances)
    return Posterior(family, weights.T, means.T, np.maximum(variances, np.finfo(float).tiny).T)
