"""One Bayesian regression step for the centre, averaged over which terms are in it and how large they are.

Everything is in units of a typical row's total variance. The covariates may be many, and share a ridge.
The few other columns (the trend, the biased estimates, the intercept) are each in or out.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from shrinkwise.core.arrays import Array, Mask
from shrinkwise.core.design import Design
from shrinkwise.methods.auto.sample import Centre, Specification
from shrinkwise.methods.auto.weights import from_logs

# Prior variances: of a term that is left out, of the trend's, of a biased estimate's, and of a free one.
_OUT, _TREND, _BIAS, _FREE = 1e-20, 0.25, 1.0, 1e12
# Prior variances of all the covariates' effects together, each as likely as the next.
_RIDGES = np.append(_OUT, 4.0 ** np.arange(-3, 3))
# The prior of no trend, a line and a broken line; and of a biased estimate as it is, offset and sloped.
_TREND_PROBABILITIES, _BIAS_PROBABILITIES = (0.7, 0.2, 0.1), (0.3, 0.2, 0.5)


@dataclass(frozen=True)
class Sums:
    """Weighted sums about the current centre."""

    gram: Array
    score: Array
    misfit: Array
    """For each numeric column, its own term of `gram` with each row multiplied by its squared residual."""
    squares: float
    noise_share: float
    """The sum over rows of the noise's share of the total variance."""
    count: float

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(**{name: value + getattr(other, name) for name, value in vars(self).items()})

    def cautious(self) -> "Sums":
        """Trust a column less if the rows that weigh most in it vary more than the rest (White 1980)."""
        numeric, excess = len(self.misfit), np.ones(len(self.score))
        expected = self.gram.diagonal()[:numeric] * max(self.squares / self.count, 1)
        excess[:numeric] = np.maximum(self.misfit / (expected + 1e-300), 1)
        return replace(self, gram=self.gram / np.sqrt(np.outer(excess, excess)), score=self.score / excess)


@dataclass(frozen=True)
class _Structures:
    """Each way to include the few columns."""

    variances: Array
    probabilities: Array


@dataclass(frozen=True)
class _Eliminated:
    """For each ridge, the regression on the few columns that is left once the covariates are solved for."""

    gram: Array
    right: Array
    explained: Array
    occam: Array
    lift: Array
    """All the coefficients are `base` + `lift`·(those of the few columns)."""
    base: Array
    basis: Array
    variances: Array
    """Of the covariates' coefficients, along each of `basis`, given the few."""


def regress(centre: Centre, sums: Sums, typical: float) -> tuple[Array, Array]:
    """The posterior mean and covariance of the coefficients. Axes are ridge, structure, then columns."""
    specification, sums, now = centre.specification, sums.cautious(), centre.coefficients / np.sqrt(typical)
    right = sums.score + sums.gram @ now
    if len(now) == 1 and not specification.trusts_target:
        covariance = 1 / (sums.gram + 1 / _FREE)
        return covariance @ right * np.sqrt(typical), covariance * typical
    structures, rest = (
        _structures(specification, now),
        _eliminate_covariates(specification, now, sums.gram, right),
    )

    # Scaling by the prior keeps a system well conditioned when some of its columns are left out.
    scale = np.sqrt(np.minimum(structures.variances, 1))
    outer, prior = scale[:, :, None] * scale[:, None, :], scale**2 / structures.variances
    precision = rest.gram[:, None] * outer + prior[:, :, None] * np.eye(scale.shape[1])
    covariances = np.linalg.inv(precision) * outer
    means = np.vecdot(covariances, rest.right[:, None, None])

    explained = np.vecdot(means, rest.right[:, None]) + rest.explained[:, None]
    squares = np.maximum(sums.squares + now @ (right + sums.score) - explained, 0)
    occam = np.linalg.slogdet(precision)[1] - np.log(prior).sum(axis=1) + rest.occam[:, None]
    probabilities = _probabilities(
        structures, squares, occam, sums, sums.count - (not specification.trusts_target)
    )

    each = (rest.base[:, None] + means @ rest.lift.swapaxes(1, 2)).reshape(probabilities.size, -1)
    mean = probabilities.ravel() @ each
    within = rest.lift @ np.einsum("rs,rsij->rij", probabilities, covariances)
    covariance = np.concatenate(within, axis=1) @ np.concatenate(rest.lift, axis=1).T
    covariance += rest.basis * (probabilities.sum(axis=1) @ rest.variances) @ rest.basis.T
    covariance += (each - mean).T * probabilities.ravel() @ (each - mean)
    return mean * np.sqrt(typical), covariance * typical


def _structures(specification: Specification, now: Array) -> _Structures:
    """Adding a coefficient's current square to its prior variance gives that prior a heavy tail."""
    width = specification.predictor.intercept + 1
    chosen, variances, probabilities = _choices(specification.trend_width, width, specification.trusts_target)
    return _Structures(np.where(chosen, now[:width] ** 2 + variances, _OUT), probabilities)


@cache
def _choices(trend: int, width: int, trusts_target: bool) -> tuple[Mask, Array, Array]:
    """Which columns each structure has, their prior variances if it has them, and its prior probability."""
    variances = np.where(np.arange(width) < trend, _TREND, _BIAS)
    trends = dict(zip((0, 1, trend)[: trend + 1], _TREND_PROBABILITIES, strict=False))
    if trusts_target:
        ends = dict(zip((0, 1, width - trend), _BIAS_PROBABILITIES, strict=True))
    else:
        ends, variances[-1] = {1: 1.0}, _FREE
    # A structure is some of the first columns and some of the last. A trend needs the intercept.
    first, last, probabilities = np.array(
        [(a, b, trends[a] * ends[b]) for a in trends for b in ends if b or not a]
    ).T
    chosen = (np.arange(width) < first[:, None]) | (np.arange(width) >= width - last[:, None])
    return chosen, variances, probabilities


def _eliminate_covariates(specification: Specification, now: Array, gram: Array, right: Array) -> _Eliminated:
    """In a basis where the covariates are independent, before and after, each ridge is a division."""
    few, many = (
        slice(specification.predictor.intercept + 1),
        slice(specification.predictor.intercept + 1, None),
    )
    basis, sizes, ridges = np.zeros((len(now), len(now[many]))), np.zeros(0), _RIDGES[:1, None]
    if basis.size:
        root, ridges = (
            _covariate_root(specification.predictor.design or Design(), now[many]),
            _RIDGES[:, None],
        )
        sizes, directions = np.linalg.eigh(root.T @ gram[many, many] @ root)
        basis[many], sizes = root @ directions, np.maximum(sizes, 0)
    overlap, rotated = basis.T @ gram[:, few], right @ basis
    variances = 1 / (sizes + 1 / ridges)
    carried = variances[:, :, None] * overlap
    return _Eliminated(
        gram=gram[few, few] - overlap.T @ carried,
        right=right[few] - rotated @ carried,
        explained=variances @ rotated**2,
        occam=np.log1p(sizes * ridges).sum(axis=1),
        lift=np.eye(len(now), few.stop) - basis @ carried,
        base=variances * rotated @ basis.T,
        basis=basis,
        variances=variances,
    )


def _covariate_root(design: Design, now: Array) -> Array:
    """A root of the covariates' prior covariance, up to the ridge. One that matters much has more room."""
    levels = (int(category.kept.sum()) for category in design.categories)
    widths = np.array([1] * len(design.kept) + [count for count in levels if count])
    owner = np.repeat(np.arange(len(widths)), widths)
    # Every level has its own effect, the one without a column too, so their order doesn't matter.
    shared = np.where(np.arange(len(widths)) < len(design.kept), 0, (np.sqrt(widths + 1) - 1) / widths)
    root = np.eye(len(now)) + (owner[:, None] == owner) * shared[owner]
    squares = np.bincount(owner, np.linalg.solve(root, now) ** 2) / widths
    return root * np.sqrt(1 / len(widths) + 4 * squares[owner])


def _probabilities(structures: _Structures, squares: Array, occam: Array, sums: Sums, df: float) -> Array:
    # Each structure would have its own variance. Let it rescale the total variance, but not below the noise.
    least = sums.noise_share / sums.count
    rescale = np.maximum(squares / df, least)
    evidence = np.log(structures.probabilities) - 0.5 * (occam + squares / rescale + df * np.log(rescale))
    return from_logs(evidence)
