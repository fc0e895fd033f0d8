"""The exact posterior of a nest of terms and the border, by eliminating the effects from fine to coarse."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.prior.terms.base import Columns, Covariance, Independent, Indicator, Term
from shrinkwise.prior.terms.blocks import by_blocks
from shrinkwise.prior.terms.layout import Layout, Nest

Covariances = Mapping[Term, Covariance]


class _Stage(NamedTuple):
    """A coarser factor of a nest."""

    parent: Indicator
    kept: Array
    """The share of its effect that the finer ones don't make up for."""
    variances: Array
    """Of its levels, given the factors that are coarser still."""


class Tree:
    """The posterior of a nest, given each row's weight. It works on sums over each finest effect's rows."""

    def __init__(self, nest: Nest, covariances: Covariances, weights: Array) -> None:
        self.finest, self.weights = nest.finest, nest.finest.sums(weights)
        self.variance, correlation = covariances.get(nest.finest, (0.0, Independent(1)))
        self.conditional = correlation.given(self.variance * self.weights)
        self.log_determinant = self.conditional.log_determinant
        self.stages: dict[Term, _Stage] = {}
        if not nest.parents:
            return
        kept = 1 - self.solve(self.weights[:, None])[:, 0]
        for term, parent in nest.parents.items():
            variance, correlation = covariances[term]
            precision = np.maximum(parent.sums(self.weights * kept), 0)
            given = correlation.given(variance * precision)
            self.stages[term] = _Stage(parent, kept, variances := variance * given.variances())
            self.log_determinant += given.log_determinant
            kept = kept * parent.spread(1 - precision * variances)

    def solve(self, sums: Array) -> Array:
        """The posterior mean of the total effect, from weighted sums as effects × columns."""
        total = self.variance * self.conditional.solve(sums)
        for parent, kept, variances in self.stages.values():
            total += kept[:, None] * parent.spread(variances[:, None] * parent.sums(kept[:, None] * sums))
        return total

    def sparse_gram(self, sums: Any, starts: Codes) -> Array:
        """sumsᵀ·solve(sums), if each finest effect is in an independent run, which is at its `starts`."""
        from scipy.sparse import csr_array

        count, places = len(starts), np.arange(len(starts)) - starts
        # All the runs' blocks of the posterior covariance come from one solution.
        blocks = self.variance * self.conditional.solve(np.eye(places.max() + 1)[places])
        columns = np.minimum(starts[:, None] + np.arange(blocks.shape[1]), count - 1)
        covariance = csr_array((blocks.ravel(), columns.ravel(), np.arange(count + 1) * blocks.shape[1]))
        gram = (sums.T.tocsr() @ (covariance @ sums)).toarray()
        for parent, kept, variances in self.stages.values():
            shares = csr_array((kept * parent.spread(variances) ** 0.5, (parent.codes, np.arange(count))))
            of_levels = shares @ sums
            # Dense products are some fifty times as quick for each number.
            if of_levels.nnz > np.prod(of_levels.shape) / 10:
                of_levels = of_levels.toarray()
            gram += of_levels.T @ of_levels
        return gram

    def means(self, sums: Array) -> dict[Term, Array]:
        """Of each term's own effects, by substituting back from the coarsest."""
        means = {}
        for term, (parent, kept, variances) in reversed(self.stages.items()):
            means[term] = variances[:, None] * parent.sums(kept[:, None] * sums)
            sums = sums - self.weights[:, None] * parent.spread(means[term])
        return means | {self.finest: self.variance * self.conditional.solve(sums)}

    @cached_property
    def variances(self) -> dict[Term, Array]:
        """Of each term's own effects, given the coarser terms."""
        coarser = {term: stage.variances for term, stage in self.stages.items()}
        return coarser | {self.finest: self.variance * self.conditional.variances()}

    @cached_property
    def total_variances(self) -> Array:
        coarser = (kept**2 * parent.spread(variances) for parent, kept, variances in self.stages.values())
        return sum(coarser, self.variances[self.finest])

    def covariance(self, first: Codes, second: Codes) -> Array:
        """Between pairs of total effects, if the finest ones are independent."""
        total = self.variances[self.finest][first] * (first == second)
        for parent, kept, variances in self.stages.values():
            level = parent.codes[first]
            total += kept[first] * kept[second] * variances[level] * (level == parent.codes[second])
        return total

    def row_variances(self, at: slice) -> Array:
        return self.total_variances.take(self.finest.codes[at])


class Bordered:
    """The first nest and the border."""

    def __init__(
        self, layout: Layout, covariances: Covariances, weights: Array, like: "Bordered | None" = None
    ) -> None:
        """`like` differs only in the covariances of terms in the border."""
        from scipy.linalg.lapack import dpotrf

        self.layout, self.finest = layout, layout.nests[0].finest
        self.tree: Tree = like.tree if like else Tree(layout.nests[0], covariances, weights)
        self.cross: Any
        self.reduced: Array
        self.cross, self.reduced = (like.cross, like.reduced) if like else self._eliminate(weights)

        # The terms' effects are in units of their prior sd, which may then be 0.
        sds = [covariances[term].variance ** 0.5 for term in layout.blocks]
        self.sd = np.repeat(sds, [term.size for term in layout.blocks])
        schur = self.reduced * self.sd * self.sd[:, None]
        for term, block in layout.blocks.items():
            schur[block, block] += covariances[term].correlation.precision
        self.root, failed = dpotrf(schur.T, lower=True, overwrite_a=True) if len(schur) else (schur, 0)
        if failed:
            raise np.linalg.LinAlgError("the terms' precision is not positive definite")
        self.log_determinant = self.tree.log_determinant + sum(
            2 * np.log(self.root.diagonal()[block]).sum() + covariances[term].correlation.log_determinant
            for term, block in layout.blocks.items()
            if not (layout.ml and term is layout.regression)
        )

    @cached_property
    def absorbed(self) -> Array:
        """How much of each column of the border the nest makes up for."""
        return self.tree.solve(self.cross if self.layout.runs is None else self.cross.toarray())

    def _eliminate(self, weights: Array) -> tuple[Any, Array]:
        """The border's weighted sums by effect, and the precision that the nest leaves it."""
        layout, border, finest = self.layout, self.layout.border.matrix, self.finest
        gram = self.tree.weights.sum(keepdims=True)[None] if layout.is_intercept else border.gram(weights)
        if layout.runs is not None:
            self.cross = finest.transposed.multiply(weights).tocsr() @ layout.border.sparse
            reduced = gram - self.tree.sparse_gram(self.cross, layout.runs)
        else:
            sums = self.tree.weights[:, None]
            self.cross = sums if layout.is_intercept else border.cross_by(finest.codes, finest.size, weights)
            reduced = gram - self.cross.T @ self.absorbed
        # The subtraction is no more exact than this, and must not leave a negative variance.
        np.einsum("ii->i", reduced)[:] += 1e-13 * gram.diagonal()
        return self.cross, reduced.take(layout.order, 0).take(layout.order, 1)

    def solve(self, weighted: Array) -> tuple[Array, Array, Array]:
        """From rows × columns of weighted values: the fitted values, their sums, and the border's means."""
        from scipy.linalg.lapack import dpotrs

        layout, sums, sd = self.layout, self.finest.sums(weighted), self.sd[:, None]
        border = sums.sum(axis=0, keepdims=True) if layout.is_intercept else layout.border.sums(weighted)
        nest = self.tree.solve(sums)
        border -= self.cross.T @ nest
        if len(sd):
            border[layout.order] = sd * dpotrs(self.root, sd * border[layout.order], lower=True)[0]
        nest -= np.dot(self.absorbed, border) if layout.runs is None else self.tree.solve(self.cross @ border)
        if layout.is_intercept:
            return self.finest.spread(nest + border), sums, border
        return self.finest.spread(nest) + layout.border.spread(border), sums, border

    def means(self, sums: Array, border: Array) -> dict[Term, Array]:
        """Of each term's own effects, from what `solve` gives."""
        in_border = {term: border[self.layout.order[block]] for term, block in self.layout.blocks.items()}
        return self.tree.means(sums - self.cross.dot(border)) | in_border

    @cached_property
    def _loadings(self) -> Array:
        """Independent errors × the border's effects, in the order of elimination. It is triangular."""
        from scipy.linalg.lapack import dtrtri

        return dtrtri(self.root, lower=True)[0] * self.sd if len(self.sd) else self.root

    @cached_property
    def _covariance(self) -> Array:
        back = np.argsort(self.layout.order)
        return (self._loadings.T @ self._loadings)[np.ix_(back, back)]

    @property
    def variances(self) -> dict[Term, Array]:
        """Of each term's own effects, given the coarser terms. A matrix, for a term of columns."""
        variances = dict(self.tree.variances)
        for term, block in self.layout.blocks.items():
            own = self._loadings[block, block]
            variances[term] = own.T @ own if isinstance(term, Columns) else np.vecdot(own.T, own.T)
        return variances

    @cached_property
    def _of_effects(self) -> tuple[Array, Array]:
        """Of each finest effect's total, with any lone intercept: its variance, and minus its covariances."""
        absorbed = self.absorbed - 1 if self.layout.is_intercept else self.absorbed
        shared = np.dot(absorbed, self._covariance)
        return self.tree.total_variances + np.einsum("ij,ij->i", shared, absorbed), shared

    def row_variances(self, at: slice) -> Array:
        (of_effects, shared), codes = self._of_effects, self.finest.codes[at]
        if self.layout.is_intercept:
            return of_effects.take(codes)
        border = self.layout.border.matrix[at]
        variances = of_effects[codes] + border.quadratic(self._covariance)
        variances -= 2 * np.einsum("ij,ji->i", shared[codes, : len(border.numbers)], border.numbers)
        for slot in border.slots:
            variances -= 2 * shared[codes, np.minimum(slot, border.width - 1)] * (slot < border.width)
        return np.maximum(variances, 0)

    def covariance(self, first: Codes, second: Codes) -> Array:
        """Between the fitted values of pairs of rows, if the nest's finest effects are independent."""
        border, codes = self.layout.border, self.finest.codes

        def of_border(at: slice) -> Array:
            one, other = (border.matrix[i].dense() - self.absorbed[codes[i]] for i in (first[at], second[at]))
            return np.vecdot(one @ self._covariance, other)

        total = by_blocks(of_border, len(first), 2**22 // (border.size + 1))
        return total + self.tree.covariance(codes[first], codes[second])
