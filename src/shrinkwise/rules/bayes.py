"""The rule that gives each row its posterior under a fitted prior."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Mask, Values, slices
from shrinkwise.core.design import Coefficients
from shrinkwise.core.rows import CHUNK_ROWS, Rows
from shrinkwise.families import Family
from shrinkwise.posterior import Loadings, Posterior, RegressionError, SharedError, Summed
from shrinkwise.prior.mean_table import MeanTable, TableAxes
from shrinkwise.prior.mixture import Prior, part_variance
from shrinkwise.prior.terms.curves import CurveEffects
from shrinkwise.prior.terms.effects import Effects
from shrinkwise.rules.base import Inference, Rule

# So many rows at a time pay for a table of means, however few the fit saw.
_TABLED_ROWS = 2**15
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
    """In files of format 1, rows had a say in their terms, whose error widens posteriors but moves none."""
    curves: CurveEffects | None = None
    """In a table with no such structure, a regression with curves, which is added likewise."""
    estimating: Prior | None = None
    """If given, estimates come from this prior, and all else from the others."""
    predicting: Prior | None = None
    """In files of format 1, it may stand for the others before a row's value is seen."""
    notes: tuple[str, ...] = ()
    table: TableAxes | None = None
    """Given if the fit saw so many rows that estimates are always read from tables."""

    @property
    def family(self) -> Family:
        return self.priors[0].family

    @property
    def parts(self) -> int:
        return sum(prior.parts for prior in self.priors)

    @property
    def reads_size(self) -> bool:
        return any(prior.reads_size for prior in self.priors)

    def estimate(self, rows: Rows) -> Array:
        if len(rows) > CHUNK_ROWS:
            return np.concatenate([self.estimate(rows[run]) for run in slices(len(rows), CHUNK_ROWS)])
        means = self._means(rows)
        return means[0] if len(means) == 1 else np.dot(self.weights, means)

    def pull(self, rows: Rows) -> Values:
        """The parts' own shrinkages, averaged by their posterior weights."""
        offset, pull = self._offset(rows), 0.0
        for prior, weight in self._pairs(self.estimating):
            update = prior.update(*prior.observed(rows), prior.predict(rows, *offset[:2])[1])
            pull += weight * (update.weights * update.shrinkage).sum(axis=0)
        return pull

    def infer(self, rows: Rows) -> Inference:
        (offset, offset_variance, unseen), family = self._offset(rows), self.family
        parts, target, shrinkage, own_variances = [], 0.0, 0.0, []
        for prior, weight in self._pairs():
            centre, locations = prior.predict(rows, offset, offset_variance)
            value, noise = prior.observed(rows)
            weights, means, moved, spreads = prior.update(value, noise, locations)
            variances = part_variance(family, means, spreads)
            exact = Posterior(family, weights, means, variances)
            # By Tweedie's formula, this is how far the estimate would follow a move in the prior.
            unit = family.variance(exact.mean) + family.coefficients[2] * exact.variance
            shrinkage += weight * np.clip(1 - exact.variance / (noise * unit), 0, 1)
            target += weight * prior.mean(locations)
            own_variances.append(exact.variance)
            # An error in the predictor reaches an estimate in proportion to its shrinkage (Morris 1983),
            # though a row that lies in a narrow part would itself fix that part to within its noise.
            reach = moved * family.link.slope(means) ** 2
            error = np.minimum(reach * centre.linear_variance, noise * family.variance(means))
            variances = variances + moved * (error + reach * unseen)
            parts.append((weight * weights, means, variances * self.caution))
        # Luck and a real trend can act together, so the trend has not earned all of its precision.
        if len(parts) > 1:
            parts[0][2][:] += self.caution * _UNEARNED * np.maximum(own_variances[1] - own_variances[0], 0)
        posterior = self._mixed(parts)
        if self._term is None:
            return Inference(posterior, target, shrinkage)
        # Given the terms, only the row's own variance holds it away from them.
        slope = family.link.slope(posterior.mean)
        known = offset_variance * slope**2 / (family.variance(posterior.mean) * rows.noise)
        given = shrinkage / np.maximum(1 - shrinkage * known, shrinkage + 1e-300)
        return Inference(posterior, target, shrinkage, sensitivity=given * slope)

    def prior(self, rows: Rows) -> Posterior:
        (offset, offset_variance, unseen), parts = self._offset(rows), []
        for prior, weight in self._pairs(self.predicting):
            centre, locations = prior.predict(rows, offset, offset_variance)
            if self.terms is not None:
                # The predictor only corrects the terms for a row's size, which a forecast doesn't have.
                is_seen = rows.noise < np.inf
                locations = [at._replace(linear=np.where(is_seen, at.linear, offset)) for at in locations]
            weights, means, variances = prior.unobserved(len(rows), locations).cells
            variances += self.family.link.slope(means) ** 2 * (centre.linear_variance + unseen)
            parts.append((weight * weights, means, variances))
        return self._mixed(parts)

    def shared_error(self, rows: Rows) -> SharedError:
        """That of each prior's coefficients, their disagreement, and the effects'."""
        errors: list[SharedError] = [
            RegressionError(prior.predictor.matrix(rows), weight * prior.predictor.covariance)
            for prior, weight in self._pairs()
            if prior.predictor.width
        ]
        if len(self.priors) == 2:
            errors.append(Loadings(self._disagreement(rows)[:, None] * np.sqrt(np.prod(self.weights))))
        if self._term is not None:
            errors.append(self._term.shared_error(rows))
        return Summed(tuple(errors)) if errors else Loadings(np.zeros((len(rows), 0)))

    def _disagreement(self, rows: Rows) -> Array:
        """The move in each row's prior that would take its estimate from the one account to the other."""
        first, second = (prior.predictor.at(rows).linear for prior in self.priors)
        gap, seen = first - second + np.zeros(len(rows)), np.flatnonzero(rows.noise < np.inf)
        first, second = replace(self, estimating=None, table=None)._means(rows[seen])
        found, slope = self.infer(rows[seen]), self.family.link.slope((first + second) / 2)
        sensitivity = found.shrinkage * slope if found.sensitivity is None else found.sensitivity
        gap[seen] = (first - second) / np.maximum(sensitivity, 1e-3 * slope)
        return gap

    def true_variance(self) -> float:
        return float(np.median(self.spreads))

    def spread_quantiles(self, probabilities: Array) -> Array | None:
        return np.quantile(self.spreads, probabilities, method="hazen") if len(self.spreads) > 1 else None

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
        pairs = ((prior.predictor, weight) for prior, weight in self._pairs(self.estimating))
        predictors, shares = zip(*(each for each in pairs if each[0].linked), strict=True)
        if predictors[0].design is None or predictors[0].offset != "none":
            return None
        weights = np.divide(shares, sum(shares))
        values = np.array([each.coefficients[each.intercept :] for each in predictors])
        mean = weights @ values
        covariance = (values - mean).T * weights @ (values - mean)
        for weight, each in zip(weights, predictors, strict=True):
            covariance += weight * each.covariance[each.intercept :, each.intercept :]
        named = replace(predictors[0], leading=(), coefficients=mean, covariance=covariance).named()
        return self.curves.added_to(named) if self.curves and named else named

    def findings(self) -> list[str]:
        return [*(() if self._term is None else self._term.findings()), *self.notes]

    def _pairs(self, instead: Prior | None = None) -> list[tuple[Prior, float]]:
        return [(instead, 1.0)] if instead else list(zip(self.priors, self.weights, strict=True))

    def _means(self, rows: Rows) -> list[Array]:
        """Under each prior that estimates come from."""
        offset, priors = self._offset(rows)[:2], [prior for prior, _ in self._pairs(self.estimating)]
        readers = self._tables if self.table or len(rows) >= _TABLED_ROWS else priors
        return [
            reader.posterior_mean(*prior.observed(rows), prior.predict(rows, *offset)[1])
            for prior, reader in zip(priors, readers, strict=True)
        ]

    @cached_property
    def _tables(self) -> list[MeanTable | Prior]:
        axes, has_term = self.table or TableAxes(), self._term is not None
        pairs = self._pairs(self.estimating)
        return [MeanTable(prior, axes) if MeanTable.suits(prior, has_term) else prior for prior, _ in pairs]

    @property
    def _term(self) -> Effects | CurveEffects | None:
        return self.terms or self.curves

    def _offset(self, rows: Rows) -> tuple[Values, Values, Values]:
        """What is added to each row's predictor; its variance; and a further one that moves no estimate."""
        if self.terms is not None and self.plugged_in:
            # The effect of a group that is new is part of its rows' spread.
            new = self.terms.group_variance() * ~self.terms.knows(rows)
            offset, variance = self.terms.forecast(rows)
            return offset, new, variance - new + self.hidden_variance
        linear: tuple[Values, Values] = self._term.predict(rows) if self._term else (0.0, 0.0)
        return *linear, self.hidden_variance

    def _mixed(self, parts: list[tuple[Array, Array, Array]]) -> Posterior:
        """No distribution on a bounded range is wider than one that sits on its two ends."""
        weights, means, variances = parts[0] if len(parts) == 1 else map(np.vstack, zip(*parts, strict=True))
        low, high = self.family.range
        if np.isfinite(high - low):
            np.minimum(variances, 0.99 * (means - low) * (high - means), out=variances)
        np.maximum(variances, np.finfo(float).tiny, out=variances)
        return Posterior(self.family, weights, means, variances)
