"""The rule for rows with a covariate that is missing, or a category that the fit never saw."""

import math
from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.design import Design
from shrinkwise.core.labels import Labels
from shrinkwise.core.rows import Covariates, Rows
from shrinkwise.posterior import Posterior
from shrinkwise.rules.base import Inference, Rule

# A missing category is averaged over this many of its commonest levels.
_MOST_LEVELS = 20
# A missing number is averaged over a binomial distribution, which has the covariate's mean and variance and
# enough points to follow a bend.
_TRIALS = 8


@dataclass(frozen=True)
class Incomplete(Rule):
    """The target is averaged over the values that the covariate might have had.

    Its variance over them widens the prior, so the row is shrunk less than `complete` would shrink it.
    """

    complete: Rule
    design: Design

    @property
    def parts(self) -> int:
        return self.complete.parts

    def estimate(self, rows: Rows) -> Array:
        found = self.infer(rows)
        estimate: Array = rows.value - found.shrinkage * (rows.value - found.target)
        return estimate

    def infer(self, rows: Rows) -> Inference:
        (prior, from_gaps), whole = self._widened_prior(rows), filled(self.design, rows)
        usual, pull = self.complete.infer(whole), self.complete.pull(whole)
        family, (low, high) = prior.family, prior.family.range
        spread = family.spread_of(prior.mean, from_gaps + 1e-300)
        shrinkage = pull / (1 + pull * spread / rows.noise)
        mean, variance = family.update(
            rows.value, rows.noise, prior.mean, family.spread_of(prior.mean, prior.variance)
        )
        estimate = rows.value - shrinkage * (rows.value - prior.mean)
        # No conjugate distribution has its mean at an end of the range.
        centre = np.where((low < estimate) & (estimate < high), estimate, mean)
        posterior = Posterior.single(family, centre, variance + (mean - centre) ** 2)
        return Inference(posterior, prior.mean, shrinkage, None if usual.slope is None else 1 - shrinkage)

    def prior(self, rows: Rows) -> Posterior:
        return self._widened_prior(rows)[0]

    def true_variance(self) -> float:
        return self.complete.true_variance()

    def optimism(self) -> float:
        return self.complete.optimism()

    def _widened_prior(self, rows: Rows) -> tuple[Posterior, Array]:
        """The prior, and the part of its variance that is due to the gaps."""
        whole = filled(self.design, rows)
        prior = self.complete.prior(whole)
        shift, variance = np.zeros(len(rows)), np.zeros(len(rows))
        for column, gaps in enumerate(self._gaps(rows)):
            if len(gaps):
                shares, options = self._options(whole[gaps], column)
                moves = np.array([self.complete.prior(option).mean for option in options]) - prior.mean[gaps]
                shift[gaps] += shares @ moves
                variance[gaps] += shares @ (moves - shares @ moves) ** 2
        low, high = prior.family.range
        mean = np.where(
            (low < prior.mean + shift) & (prior.mean + shift < high), prior.mean + shift, prior.mean
        )
        return Posterior.single(prior.family, mean, prior.variance + variance), variance

    def _gaps(self, rows: Rows) -> list[Codes]:
        covariates = _covariates(rows)
        categories = zip(covariates.categories, self.design.categories, strict=True)
        unknown = [labels.locate(category.levels) < 0 for labels, category in categories]
        return [np.flatnonzero(gaps) for gaps in (*np.isnan(covariates.numbers).T, *unknown)]

    def _options(self, rows: Rows, column: int) -> tuple[Array, list[Rows]]:
        """Copies of `rows` with one covariate set to each of its typical values, and their shares."""
        covariates, numeric = _covariates(rows), len(self.design.mean)
        if column < numeric:
            scores = np.linspace(-1, 1, _TRIALS + 1) * _TRIALS**0.5
            shares = np.array([math.comb(_TRIALS, k) for k in range(_TRIALS + 1)])
            step = self.design.sd * (np.arange(numeric) == column)
            options = [replace(covariates, numbers=covariates.numbers + score * step) for score in scores]
        else:
            place, category, options = column - numeric, self.design.categories[column - numeric], []
            commonest = np.argsort(-category.shares, kind="stable")[:_MOST_LEVELS]
            shares, categories = category.shares[commonest], list(covariates.categories)
            for level in commonest:
                categories[place] = Labels(np.full(len(rows), level), category.levels)
                options.append(replace(covariates, categories=tuple(categories)))
        return shares / shares.sum(), [replace(rows, covariates=option) for option in options]


def filled(design: Design, rows: Rows) -> Rows:
    """Put the mean, or the commonest level, in each gap."""
    covariates, categories = _covariates(rows), []
    for labels, category in zip(covariates.categories, design.categories, strict=True):
        codes = labels.locate(category.levels)
        categories.append(Labels(np.where(codes < 0, category.shares.argmax(), codes), category.levels))
    numbers = np.where(np.isnan(covariates.numbers), design.mean, covariates.numbers)
    return replace(rows, covariates=Covariates(covariates.names, numbers, tuple(categories)))


def _covariates(rows: Rows) -> Covariates:
    assert rows.covariates is not None
    return rows.covariates
