"""Each linear rule written the obvious way, with p × p matrices and brute-force searches."""

import numpy as np
from scipy.optimize import brentq, minimize, minimize_scalar


def hat(X, weights):
    root = np.sqrt(weights / weights.max())
    return X @ np.linalg.pinv(X * root[:, None]) * root


def best_spread(criterion, noise):
    grid = np.append(0, np.geomspace(noise.min() * 1e-5, noise.max() * 1e6, 500))
    best = int(np.argmin([criterion(spread) for spread in grid]))
    low, high = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    found = minimize_scalar(criterion, bounds=(low, high), options={"xatol": 1e-12 * high})
    return min((found.x, grid[best]), key=criterion)


def target_and_leverage(y, noise, X, toward, b, w):
    if isinstance(toward, str):
        P = hat(X, {"ols": np.ones(len(y)), "wls": 1 / noise, "fitted": w * b**2 + 1e-300}[toward])
        return P @ y, (0 if toward == "fitted" else np.diag(P))
    return toward, 0


def risk(y, noise, X, toward, b, w=1, variance=None):
    """p times the unbiased estimate of risk, and the estimates."""
    variance = noise if variance is None else variance
    m, leverage = target_and_leverage(y, noise, X, toward, b, w)
    return np.sum(w * (b**2 * (y - m) ** 2 + variance - 2 * b * variance * (1 - leverage))), y - b * (y - m)


def ure(y, noise, X, toward, w=1, variance=None):
    def at(spread):
        return risk(y, noise, X, toward, noise / (noise + spread), w, variance)

    return at(best_spread(lambda spread: at(spread)[0], noise))[1]


def monotone(y, noise, X, toward, w=1):
    """For a target that doesn't depend on the shrinkage: a constrained search over one value a variance."""
    levels, level = np.unique(noise, return_inverse=True)
    found = minimize(
        lambda b: risk(y, noise, X, toward, b[level], w)[0],
        np.full(len(levels), 0.5),
        bounds=[(0, 1)] * len(levels),
        constraints={"type": "ineq", "fun": np.diff},
        method="SLSQP",
        options={"ftol": 1e-14, "maxiter": 500},
    )
    return risk(y, noise, X, toward, found.x[level], w)[1]


def _posterior_mean(y, noise, X, spread):
    return y - noise / (noise + spread) * (y - hat(X, 1 / (noise + spread)) @ y)


def likelihood(y, noise, X, restricted):
    def deviance(spread):
        total = noise + spread
        r = y - hat(X, 1 / total) @ y
        penalty = np.linalg.slogdet(X.T @ (X / total[:, None]))[1] if restricted else 0
        return np.sum(np.log(total) + r**2 / total) + penalty

    return _posterior_mean(y, noise, X, best_spread(deviance, noise))


def moments(y, noise, X):
    def excess(spread):
        r = y - hat(X, 1 / (noise + spread)) @ y
        return r @ r / (len(y) - X.shape[1]) - noise.mean() - spread

    return _posterior_mean(y, noise, X, brentq(excess, 0, 1e9, xtol=1e-14) if excess(0) > 0 else 0)


def james_stein(y, noise, target, fitted_columns=0, ceiling=1):
    r = y - target
    return y - min(ceiling, (len(y) - fitted_columns - 2) / np.sum(r**2 / noise)) * r


def minimax(y, noise, target):
    r = y - target
    return y - np.minimum(1, (len(y) - 2) / (noise * np.sum(r**2 / noise**2))) * r
