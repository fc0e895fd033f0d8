"""How much weight the rows give to curves, from the straight line's residuals alone."""

import numpy as np

from shrinkwise.methods.curves.basis import Bends
from shrinkwise.methods.curves.ridge import Ridge

# How large curves might be, as variances over that of a typical row about the straight line.
_SIZES = 4.0 ** np.arange(-3, 4)
# Curves get no weight up to the first Bayes factor, and half at the second.
_LEAST_ODDS, _EVEN_ODDS = 2.0, 6.0


def weight_of_curves(line: Ridge, bends: Bends) -> float:
    """From the Bayes factor of curves: in any one covariate, in all of them, or with interactions too."""
    state = line.state
    weights = state.copies * state.weights
    weighted = bends.columns * weights
    overlap = np.array([line.matrix.cross(each) for each in weighted])
    gram = weighted @ bends.columns.T - overlap @ line.covariance @ overlap.T
    residual = line.residual
    score, sizes = weighted @ residual, _SIZES / np.median(state.precision)

    count, cosines = len(bends.basis.knots), bends.cosines
    choices = [np.arange(cosines).reshape(-1, count).T, np.arange(cosines)[None], np.arange(len(score))[None]]
    squares, rows = weights @ residual**2, state.copies.sum()
    noise_share = state.copies @ (state.noise * state.precision) / rows
    factors = []
    for chosen, share in zip(choices, (count, 1, 1), strict=True):
        values, vectors = np.linalg.eigh(gram[chosen[:, :, None], chosen[:, None]])
        prior = np.append(0, share * sizes)[:, None, None]
        gain = prior * values.clip(0)
        explained = ((score[chosen][:, None] @ vectors)[:, 0] ** 2 * prior / (1 + gain)).sum(axis=2)
        # Curves would leave the rows less variance of their own, but never less than their noise.
        left = np.maximum(squares - explained, 1e-9 * squares)
        rescale = np.maximum(left / rows, noise_share)
        evidence = -(np.log1p(gain).sum(axis=2) + left / rescale + rows * np.log(rescale)) / 2
        factors.append(np.exp(np.minimum(evidence[1:] - evidence[0], 50)).mean())
    odds = np.mean(factors)
    return float(max(odds - _LEAST_ODDS, 0) / (odds - 2 * _LEAST_ODDS + _EVEN_ODDS))
