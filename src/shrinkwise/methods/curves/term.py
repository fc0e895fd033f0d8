"""Curves as a term among others, which has one variance for all its columns."""

from dataclasses import dataclass, field, replace

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.design import Design
from shrinkwise.core.rows import Rows
from shrinkwise.methods.curves.basis import Bends, choose_basis
from shrinkwise.methods.curves.sample import MOST_ROWS
from shrinkwise.prior.terms.base import Term
from shrinkwise.prior.terms.curves import Basis, Curves, blocks, fingerprints, standardised

# Only the smoothest columns are kept: fewer in a table so long that they would pass 256 MB.
_MOST_COLUMNS, _LEAST_COLUMNS, _MOST_CELLS = 64, 8, 2**25


@dataclass
class _CurveTerm(Term):
    name: str
    size: int
    columns: Array = field()
    design: Design
    basis: Basis
    recipe: Array

    def at(self, positions: Codes) -> "_CurveTerm":
        return replace(self, columns=self.columns[:, positions])

    def fitted(self, variance: float, shape: Array, means: Array, variances: Array) -> Curves:
        sizes, directions = np.linalg.eigh(variances)
        weights = np.vstack([means, (directions * np.sqrt(sizes.clip(0))).T]) @ self.recipe
        return Curves(self.name, variance, self.design, self.basis, weights, 0.0)


def curve_terms(rows: Rows, design: Design) -> list[Term]:
    """It depends on the covariates alone, and not on the order of the rows."""
    if not len(design.kept) or len(rows) < design.width + 5:
        return []
    numbers = standardised(design, rows)
    sample = numbers[:, np.argsort(fingerprints(numbers))[:: len(rows) // MOST_ROWS + 1]]
    basis = choose_basis(sample)
    bends = Bends.of(basis, basis.place(sample), np.ones(len(sample)), 2 * _MOST_COLUMNS)
    columns, recipe = bends.less_line(sample, np.ones(sample.shape[1]))
    sizes, directions = np.linalg.eigh(columns @ columns.T / sample.shape[1])
    most = int(np.clip(_MOST_CELLS // len(rows), _LEAST_COLUMNS, _MOST_COLUMNS))
    # A covariate with two values has nothing to bend.
    kept = np.flatnonzero(sizes > max(1e-4 * sizes[-1], 1e-9))[-most:]
    if not len(kept):
        return []
    recipe = directions[:, kept].T @ recipe / np.sqrt(sizes[kept].sum())
    inside = numbers.clip(*basis.edges)
    columns = np.hstack([recipe @ bends.basis.with_line(inside[:, at]) for at in blocks(inside)])
    return [_CurveTerm("curves", len(kept), columns, design, bends.basis, recipe)]
