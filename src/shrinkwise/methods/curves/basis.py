"""A Gaussian process of low rank: a cosine series in each covariate, and bumps in them all."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.prior.terms.curves import Basis, fingerprints

# The most knots and cosines of one covariate, and the cosines that all of them share when they are many.
_KNOTS, _WAVES, _COSINES = 32, 8, 160


def choose_basis(numbers: Array) -> Basis:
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
    return Basis(tuple(knots), tuple(positions), waves, np.ones(len(numbers)), np.empty((0, len(numbers))))


@dataclass(frozen=True)
class Bends:
    """The basis at the rows, mixed so that its coefficients are independent and alike before the data."""

    basis: Basis
    mixing: Array
    columns: Array
    blocks: Codes
    """The covariate of each cosine, or the next number for a bump."""

    @staticmethod
    def of(basis: Basis, positions: Array, relevance: Array, most_bumps: int) -> "Bends":
        count = len(positions)
        sd = positions.std(axis=1)
        stretch = np.sqrt(relevance / relevance.sum()) / np.where(sd > 0, sd, np.inf)
        centres = _centres(positions, sd, min(most_bumps, positions.shape[1] // 2) * (count > 1))
        basis = replace(basis, stretch=stretch, centres=centres)
        # A spectrum between those of Brownian motion and of a cubic spline.
        scales = np.repeat(np.arange(1, basis.waves + 1) ** -1.5, count) / np.sqrt(count)
        # With this root, the bumps have the covariance that they also have as a kernel (Nyström).
        root = np.linalg.inv(np.linalg.cholesky(basis.bumps(centres.T) + 1e-6 * np.eye(len(centres))))
        columns = basis.columns(positions)
        columns = np.vstack([columns[: len(scales)] * scales[:, None], root @ columns[len(scales) :]])
        blocks = np.append(np.tile(np.arange(count), basis.waves), np.full(len(centres), count))
        mixing = np.pad(root, (len(scales), 0)) + np.diag(np.pad(scales, (0, len(root))))
        return Bends(basis, mixing, columns, blocks)

    @property
    def cosines(self) -> int:
        return len(self.basis.knots) * self.basis.waves

    def less_line(self, numbers: Array, weights: Array) -> tuple[Array, Array]:
        """The columns less their straight-line parts, and what makes them of `Basis.with_line`."""
        line = np.vstack([np.ones(len(weights)), numbers])
        projection = np.linalg.lstsq((line * weights) @ line.T, (line * weights) @ self.columns.T)[0].T
        return self.columns - projection @ line, np.hstack([-projection, self.mixing])


def _centres(positions: Array, sd: Array, most: int) -> Array:
    """Distinct rows, evenly spaced in their distance from the middle."""
    centred = (positions - positions.mean(axis=1, keepdims=True)) / np.where(sd > 0, sd, 1)[:, None]
    keys = np.square(centred).sum(axis=0).round(6) + 1e-9 * fingerprints(centred)
    distinct = np.unique(keys, return_index=True)[1]
    return positions.T[distinct[np.linspace(0, len(distinct) - 1, min(most, len(distinct))).astype(int)]]
