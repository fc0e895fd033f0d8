"""A Gaussian process of low rank: a cosine series in each covariate, and bumps in them all."""

from dataclasses import replace

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.design import Design
from shrinkwise.core.rows import Rows
from shrinkwise.methods.curves.sample import MOST_ROWS, fingerprints
from shrinkwise.prior.terms.curves import CurveBasis, standardised
from shrinkwise.prior.terms.slopes import Slopes

# The most knots and cosines of one covariate, and the cosines that all of them share when they are many.
_KNOTS, _WAVES, _COSINES = 32, 8, 160
# Beside other terms, only the smoothest columns are kept: fewer where they would pass 256 MB.
_MOST_COLUMNS, _LEAST_COLUMNS, _MOST_CELLS = 64, 8, 2**25


def choose_basis(design: Design, numbers: Array) -> CurveBasis:
    """A position follows both rank and value: ranks suit a skewed covariate, and values its far ends."""
    knots, positions = [], []
    for column in np.sort(numbers, axis=1):
        lower = np.arange(_KNOTS // 2) * len(column) // _KNOTS
        at = np.unique(column[np.append(lower, -1 - lower)])
        rank = (np.searchsorted(column, at) + np.searchsorted(column, at, "right")) / (2 * len(column))
        position = rank * np.sqrt(12) + at.clip(-4, 4)
        knots.append(at)
        positions.append((position - position[0]) / (np.ptp(position) or 1))
    waves = int(np.clip(_COSINES // len(numbers), 2, _WAVES))
    return CurveBasis(design, tuple(knots), tuple(positions), waves, np.zeros(0), np.zeros(0))


class Bends:
    """The basis at the rows, mixed so that its coefficients are independent and alike before the data."""

    def __init__(self, basis: CurveBasis, numbers: Array, most_bumps: int, relevance: Array | None = None):
        self.numbers, self.positions, count = numbers, basis.place(numbers), len(numbers)
        sd = self.positions.std(axis=1)
        shares = 1 / count if relevance is None else relevance / relevance.sum()
        centres = _centres(self.positions, sd, min(most_bumps, numbers.shape[1] // 2) * (count > 1))
        stretch = np.sqrt(shares) / np.where(sd > 0, sd, np.inf)
        self.basis = basis = replace(basis, stretch=stretch, centres=centres)
        # A spectrum between those of Brownian motion and of a cubic spline.
        scales = np.repeat(np.arange(1, basis.waves + 1) ** -1.5, count) / np.sqrt(count)
        # With this root, the bumps have the covariance that they also have as a kernel (Nyström).
        root = np.linalg.inv(np.linalg.cholesky(basis.bumps(centres.T) + 1e-6 * np.eye(len(centres))))
        *cosines, self.bumps = basis.columns(self.positions)
        self.columns = np.vstack([np.vstack(cosines) * scales[:, None], root @ self.bumps])
        self.cosines = len(scales)
        self.blocks = np.append(np.tile(np.arange(count), basis.waves), np.full(len(root), count))
        """The covariate of each cosine, or the next number for a bump."""
        self.mixing = np.pad(root, (len(scales), 0)) + np.diag(np.pad(scales, (0, len(root))))

    def less_line(self, weights: Array) -> tuple[Array, Array]:
        """The columns less their straight-line parts, and what makes them of the expanded basis."""
        line = np.vstack([np.ones(len(weights)), self.numbers])
        projection = np.linalg.lstsq((line * weights) @ line.T, (line * weights) @ self.columns.T)[0].T
        recipe = np.column_stack([-projection, self.mixing, np.zeros(len(projection))])
        return self.columns - projection @ line, recipe

    def relevance(self, coefficients: Array, slopes: Array) -> Array:
        """How much of a fit each covariate accounts for, with some kept back for every one."""
        basis, positions, cosines = self.basis, self.positions, slice(self.cosines)
        waves = (self.columns[cosines] * coefficients[cosines, None]).reshape(basis.waves, *positions.shape)
        curves = waves.sum(axis=0) + self.numbers * slopes[:, None]
        bumps = self.bumps * (coefficients @ self.mixing)[self.cosines :, None]
        gradients = (basis.centres.T @ bumps - positions * bumps.sum(axis=0)) * basis.stretch[:, None] ** 2
        variances = curves.var(axis=1) + np.square(gradients).mean(axis=1) * positions.var(axis=1)
        return variances + 0.2 * variances.mean() + np.finfo(float).tiny


def _centres(positions: Array, sd: Array, most: int) -> Array:
    """Distinct rows, evenly spaced in their distance from the middle."""
    centred = (positions - positions.mean(axis=1, keepdims=True)) / np.where(sd > 0, sd, 1)[:, None]
    keys = np.square(centred).sum(axis=0).round(6) + 1e-9 * fingerprints(centred)
    distinct = np.unique(keys, return_index=True)[1]
    return positions.T[distinct[np.linspace(0, len(distinct) - 1, min(most, len(distinct))).astype(int)]]


def with_edge(weights: Array, sd: float) -> Array:
    """Add a row for a slope beyond the edge, of unknown sign."""
    return np.vstack([weights, np.append(np.zeros(weights.shape[1] - 1), sd)])


def curve_terms(rows: Rows, design: Design) -> list[Slopes]:
    """Curves as a term among others. It depends on the covariates alone, and not on the order of the rows."""
    if not len(design.kept) or len(rows) < design.width + 5:
        return []
    numbers = standardised(design, rows)
    sample = numbers[:, np.argsort(fingerprints(numbers))[:: len(rows) // MOST_ROWS + 1]]
    bends = Bends(choose_basis(design, sample), sample, 2 * _MOST_COLUMNS)
    columns, recipe = bends.less_line(np.ones(sample.shape[1]))
    sizes, directions = np.linalg.eigh(columns @ columns.T / sample.shape[1])
    most = int(np.clip(_MOST_CELLS // len(rows), _LEAST_COLUMNS, _MOST_COLUMNS))
    # A covariate with two values has nothing to bend.
    kept = np.flatnonzero(sizes > max(1e-4 * sizes[-1], 1e-9))[-most:]
    recipe = with_edge(directions[:, kept].T @ recipe / np.sqrt(sizes[kept].sum()), 1)
    return [Slopes("curves", bends.basis, recipe, numbers)] if len(kept) else []
