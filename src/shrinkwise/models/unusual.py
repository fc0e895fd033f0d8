"""Rules for the rows that a fitted rule can't take as they are. Each wraps the fitted rule."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.design import Design
from shrinkwise.core.labels import Labels
from shrinkwise.core.rows import Covariates, Rows
from shrinkwise.families import NormalFamily
from shrinkwise.rules.base import Description, Rule
from shrinkwise.rules.posterior import Posterior

# A missing category is averaged over this many of its commonest levels.
_MOST_LEVELS = 20


@dataclass(frozen=True)
class Wrapper(Rule):
    """Behaves as the rule inside it."""

    inner: Rule

    def estimate(self, rows: Rows) -> Array:
        return self.inner.estimate(rows)

    def describe(self, rows: Rows) -> Description:
        return self.inner.describe(rows)

    def posterior(self, rows: Rows) -> Posterior:
        return self.inner.posterior(rows)

    def prior(self, rows: Rows) -> Posterior:
        return self.inner.prior(rows)

    def true_variance(self) -> float:
        return self.inner.true_variance()

    def optimism(self) -> float:
        return self.inner.optimism()


class Exact(Wrapper):
    """For rows with no error."""

    def estimate(self, rows: Rows) -> Array:
        return rows.value

    def describe(self, rows: Rows) -> Description:
        zeros, unseen = np.zeros(len(rows)), replace(rows, noise=np.full(len(rows), np.inf))
        return Description(zeros, self.prior(unseen).mean, zeros, zeros + 1)

    def posterior(self, rows: Rows) -> Posterior:
        return Posterior.single(NormalFamily(), rows.value, np.full(len(rows), np.finfo(float).tiny))

    def interval(self, rows: Rows, level: float) -> tuple[Array, Array]:
        return rows.value, rows.value


class Predicted(Wrapper):
    """For rows with no observation."""

    def estimate(self, rows: Rows) -> Array:
        return self.prior(rows).mean

    def describe(self, rows: Rows) -> Description:
        prior = self.prior(rows)
        return Description(np.sqrt(prior.variance), prior.mean, np.ones(len(rows)), np.zeros(len(rows)))

    def posterior(self, rows: Rows) -> Posterior:
        return self.prior(rows)


@dataclass(frozen=True)
class Incomplete(Wrapper):
    """For rows with a covariate that is missing, or a category that the fit never saw.

    The target is averaged over the values that the covariate might have had. Its variance over them
    widens the prior, so the row is shrunk less than a complete one.
    """

    design: Design

    def estimate(self, rows: Rows) -> Array:
        return self.posterior(rows).mean

    def describe(self, rows: Rows) -> Description:
        prior, shrinkage = self._prior_and_shrinkage(rows)
        return Description(
            np.sqrt(self._update(rows, prior, shrinkage).variance), prior.mean, shrinkage, 1 - shrinkage
        )

    def posterior(self, rows: Rows) -> Posterior:
        return self._update(rows, *self._prior_and_shrinkage(rows))

    def prior(self, rows: Rows) -> Posterior:
        return self._widened_prior(rows)[0]

    def _update(self, rows: Rows, prior: Posterior, shrinkage: Array) -> Posterior:
        family = prior.family
        mean, variance = family.update(
            rows.value, rows.noise, prior.mean, family.spread_of(prior.mean, prior.variance)
        )
        estimate = rows.value - shrinkage * (rows.value - prior.mean)
        return Posterior.single(family, estimate, variance + (mean - estimate) ** 2)

    def _prior_and_shrinkage(self, rows: Rows) -> tuple[Posterior, Array]:
        prior, doubt = self._widened_prior(rows)
        complete = self.inner.describe(self._filled(rows)).shrinkage
        return prior, complete / (
            1 + complete * prior.family.spread_of(prior.mean, doubt + 1e-300) / rows.noise
        )

    def _widened_prior(self, rows: Rows) -> tuple[Posterior, Array]:
        """The prior, and the part of its variance that is due to the gaps."""
        filled = self._filled(rows)
        prior = self.inner.prior(filled)
        shift, doubt = np.zeros(len(rows)), np.zeros(len(rows))
        for column, gaps in enumerate(self._gaps(rows)):
            if len(gaps):
                shares, options = self._options(filled[gaps], column)
                moves = np.array([self.inner.prior(option).mean for option in options]) - prior.mean[gaps]
                shift[gaps] += shares @ moves
                doubt[gaps] += shares @ (moves - shares @ moves) ** 2
        low, high = prior.family.range
        mean = np.where(
            (low < prior.mean + shift) & (prior.mean + shift < high), prior.mean + shift, prior.mean
        )
        return Posterior.single(prior.family, mean, prior.variance + doubt), doubt

    def _gaps(self, rows: Rows) -> list[Codes]:
        covariates = _covariates(rows)
        categories = zip(covariates.categories, self.design.categories, strict=True)
        unknown = [labels.locate(category.levels) < 0 for labels, category in categories]
        return [np.flatnonzero(gaps) for gaps in (*np.isnan(covariates.numbers).T, *unknown)]

    def _filled(self, rows: Rows) -> Rows:
        """Put the mean, or the commonest level, in each gap."""
        covariates, categories = _covariates(rows), []
        for labels, category in zip(covariates.categories, self.design.categories, strict=True):
            codes = labels.locate(category.levels)
            categories.append(Labels(np.where(codes < 0, category.shares.argmax(), codes), category.levels))
        numbers = np.where(np.isnan(covariates.numbers), self.design.mean, covariates.numbers)
        return replace(rows, covariates=Covariates(covariates.names, numbers, tuple(categories)))

    def _options(self, rows: Rows, column: int) -> tuple[Array, list[Rows]]:
        """Copies of `rows` with one covariate set to each of its typical values, and their shares."""
        covariates, numeric = _covariates(rows), len(self.design.mean)
        if column < numeric:
            shares, step = np.ones(2), self.design.sd * (np.arange(numeric) == column)
            options = [replace(covariates, numbers=covariates.numbers + sign * step) for sign in (-1, 1)]
        else:
            place, category, options = column - numeric, self.design.categories[column - numeric], []
            commonest = np.argsort(-category.shares, kind="stable")[:_MOST_LEVELS]
            shares, categories = category.shares[commonest], list(covariates.categories)
            for level in commonest:
                categories[place] = Labels(np.full(len(rows), level), category.levels)
                options.append(replace(covariates, categories=tuple(categories)))
        return shares / shares.sum(), [replace(rows, covariates=option) for option in options]


def _covariates(rows: Rows) -> Covariates:
    assert rows.covariates is not None
    return rows.covariates
