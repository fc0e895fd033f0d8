"""One Bayesian regression step for the centre, averaged over which groups of terms are in it."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.rules.centre import Centre, Terms

# Prior variances are in units of a typical row's total variance. These stand for "left out" and "free".
_OUT, _FREE = 1e-20, 1e12
TREND = {"line": 0.25, "bend": 0.25, "boost": 8, "odds": (0.7, 0.2, 0.1)}
_RIDGES = np.append(_OUT, 4.0 ** np.arange(-3, 3))


@dataclass(frozen=True)
class Sums:
    """Weighted sums about the current centre, with variances in units of `typical`."""

    gram: Array
    score: Array
    squares: float
    noise_share: float
    """The sum over rows of the noise's share of the total variance."""
    count: float

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )


def regress(centre: Centre, sums: Sums, typical: float) -> tuple[Array, Array]:
    """The posterior mean and covariance of the coefficients."""
    terms, unit = centre.terms, np.sqrt(typical)
    now = centre.coefficients / unit
    few, many = slice(terms.intercept + 1), slice(terms.intercept + 1, None)
    priors, odds, has_trend = _structures(terms, now)
    ridges = (
        _RIDGES
        / max(len(terms.design.kept) + sum(bool(each.kept.any()) for each in terms.design.categories), 1)
        if terms.design.width > 1
        else _RIDGES[:1]
    )

    # In a basis where the covariates are independent, both before and after, each ridge is a division.
    root = _covariate_root(terms, now[many], centre.covariance[many, many] / typical)
    sizes, basis = np.linalg.eigh(root.T @ sums.gram[many, many] @ root)
    basis, sizes = root @ basis, sizes.clip(0)
    right = sums.score + sums.gram @ now
    overlap, rotated = basis.T @ sums.gram[many, few], basis.T @ right[many]
    own = 1 / (sizes + 1 / ridges[:, None])
    carried = own[:, :, None] * overlap

    # Axes from here on: ridge, structure, then columns.
    scale = np.sqrt(np.minimum(priors, 1))
    outer = scale[:, :, None] * scale[:, None, :]
    precision = (sums.gram[few, few] - overlap.T @ carried)[:, None] * outer
    precision += (scale**2 / priors)[:, :, None] * np.eye(priors.shape[1])
    covariances = np.linalg.inv(precision) * outer
    rest = (right[few] - rotated @ carried)[:, None]
    means = (covariances @ rest[..., None])[..., 0]
    explained = np.vecdot(means, rest) + (own @ rotated**2)[:, None]
    squares = np.maximum(sums.squares + now @ (right + sums.score) - explained, 0)
    occam = np.linalg.slogdet(precision)[1] + np.log(priors / scale**2).sum(axis=1)
    occam += np.log1p(sizes * ridges[:, None]).sum(axis=1)[:, None]

    # Each structure would have its own scatter. Let it rescale the total variance, but not to below the noise.
    free = sums.count - (not terms.follows_target)
    rescale = np.maximum(squares / free, sums.noise_share / sums.count)
    evidence = np.log(odds) - 0.5 * (occam + squares / rescale + free * np.log(rescale))
    evidence[:, has_trend] -= _too_good(squares / sums.noise_share * sums.count, free, has_trend)
    chances = np.exp(evidence - evidence.max())
    chances /= chances.sum()

    lifts = np.concatenate(
        [np.broadcast_to(np.eye(len(rest[0, 0])), (len(ridges), *priors.shape[1:] * 2)), -basis @ carried],
        axis=1,
    )
    each = means @ lifts.swapaxes(1, 2)
    each[:, :, many] += ((own * rotated) @ basis.T)[:, None]
    each = each.reshape(chances.size, -1)
    mean = chances.ravel() @ each
    within = lifts @ np.einsum("rs,rsij->rij", chances, covariances)
    covariance = np.hstack(list(within)) @ np.hstack(list(lifts)).T + (each - mean).T * chances.ravel() @ (
        each - mean
    )
    covariance[many, many] += basis * (chances.sum(axis=1) @ own) @ basis.T
    return mean * unit, covariance * typical


def _structures(terms: Terms, now: Array) -> tuple[Array, Array, Codes]:
    """Prior variances of the trend, the biased estimates and the intercept, for each way to include them.

    Adding a coefficient's current square to its prior variance gives that prior a Cauchy-like tail.
    """
    width, biased = terms.trend_width, len(terms.biased_mean)
    slab = now[: terms.intercept + 1] ** 2
    slab[:width] += np.where(np.arange(width) == 0, TREND["line"], TREND["bend"])
    slab[width:] += 1
    trends = [(0, TREND["odds"][0]), (1, TREND["odds"][1]), (width, TREND["odds"][2])][: 1 + min(width, 2)]
    lines = [(0, 0.5), (1, 0.25), (1 + biased, 0.25)] if terms.follows_target else [(1, 1.0)]
    if not terms.follows_target:
        slab[-1] = _FREE
    chosen = [(trend, line) for trend, line in product(trends, lines) if line[0] or not trend[0]]
    priors = np.full((len(chosen), len(slab)), _OUT)
    for prior, ((bends, _), (slopes, _)) in zip(priors, chosen, strict=True):
        prior[:bends], prior[len(slab) - slopes :] = slab[:bends], slab[len(slab) - slopes :]
    odds = np.array([trend[1] * line[1] for trend, line in chosen])
    return priors, odds, np.flatnonzero([trend[0] for trend, _ in chosen])


def _too_good(squares: Array, free: float, has_trend: Codes) -> Array:
    """Bar a trend that leaves less scatter than the noise must give, where there was enough without it.

    The sample size then depends on the value itself, as when trials go on until the third success.
    """
    z = (np.cbrt(squares / free) - 1) * np.sqrt(4.5 * free)  # Wilson and Hilferty's normal score for χ².
    return np.where((z[:, has_trend] < -3.5) & (z[:, has_trend] < 2 * z[:, :1]), np.inf, 0)


def _covariate_root(terms: Terms, now: Array, covariance: Array) -> Array:
    """A root of the covariates' prior covariance, up to the ridge."""
    root, start = np.eye(len(now)), len(terms.design.kept)
    widths = [1] * start
    for category in terms.design.categories:
        levels = int(category.kept.sum())
        # Every level has its own effect, the one without a column too, so their order doesn't matter.
        root[start : start + levels, start : start + levels] += (np.sqrt(levels + 1) - 1) / max(levels, 1)
        start += levels
        widths += [levels] if levels else []
    blocks = np.repeat(np.arange(len(widths)), widths)
    squares = np.bincount(blocks, now**2, len(widths)) / np.maximum(widths, 1)
    return root * np.sqrt(1 + TREND["boost"] * len(widths) * squares[blocks])
