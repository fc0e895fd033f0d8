"""The exact posterior of a nest of terms and the border, by eliminating the effects from fine to coarse."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.prior.terms.base import Correlation, Independent
from shrinkwise.prior.terms.layout import Layout, Nest

# In a border with more columns than this, a sparse product pays for finding the zeros.
_WIDE = 200


@dataclass(frozen=True)
class Covariance:
    """Of one term's effects."""

    variance: float
    correlation: Correlation

    @cached_property
    def precision(self) -> tuple[Array, float]:
        """The inverse of the correlation, and its log determinant. Independent effects give the diagonal."""
        if isinstance(self.correlation, Independent):
            diagonal = np.ones(self.correlation.size) / self.correlation.scales
            return diagonal, float(np.log(diagonal).sum())
        precision = self.correlation.precision()
        return precision, float(np.linalg.slogdet(precision)[1])


class Tree:
    """The posterior of a nest, given each row's weight. It works on sums over each finest effect's rows."""

    def __init__(self, nest: Nest, covariances: Sequence[Covariance], weights: Array) -> None:
        self.nest, self.weights = nest, nest.rows.sums(weights)
        finest = covariances[nest.terms[0]] if nest.terms else Covariance(0, Independent(1))
        self.variance, self.finest = finest.variance, finest.correlation.given(finest.variance * self.weights)
        self.log_determinant = self.finest.log_determinant
        self.stages: list[tuple[Array, Array]] = []
        """For each coarser factor: the share of its effect that the finer ones don't make up for, and each
        level's variance given the factors that are coarser still."""
        if not nest.parents:
            return
        kept = 1 - self.variance * self.finest.solve(self.weights[:, None])[:, 0]
        for k, parent in zip(nest.terms[1:], nest.parents, strict=True):
            precision = np.maximum(parent.sums(self.weights * kept), 0)
            given = covariances[k].correlation.given(covariances[k].variance * precision)
            self.stages.append((kept, variances := covariances[k].variance * given.variances()))
            self.log_determinant += given.log_determinant
            kept = kept * parent.spread(1 - precision * variances)

    def solve(self, sums: Array) -> Array:
        """The posterior mean of the total effect, from weighted sums as effects × columns."""
        total = self.variance * self.finest.solve(sums)
        for parent, (kept, variances) in zip(self.nest.parents, self.stages, strict=True):
            total += kept[:, None] * parent.spread(variances[:, None] * parent.sums(kept[:, None] * sums))
        return total

    @cached_property
    def _finest_variances(self) -> Array:
        return self.variance * self.finest.variances()

    def variances(self) -> Array:
        """Of the total effect."""
        stages = zip(self.nest.parents, self.stages, strict=True)
        coarser = (kept**2 * parent.spread(variances) for parent, (kept, variances) in stages)
        return sum(coarser, self._finest_variances)

    def covariance(self, first: Codes, second: Codes) -> Array:
        """Between pairs of total effects, if the finest ones are independent."""
        total = self._finest_variances[first] * (first == second)
        for parent, (kept, variances) in zip(self.nest.parents, self.stages, strict=True):
            level = parent.codes[first]
            total += kept[first] * kept[second] * variances[level] * (level == parent.codes[second])
        return total

    def effects(self, sums: Array) -> dict[int, Array]:
        """The means of each term's own, by substituting back from the coarsest."""
        means = {}
        for stage in reversed(range(len(self.stages))):
            parent, (kept, variances) = self.nest.parents[stage], self.stages[stage]
            own = means[self.nest.terms[stage + 1]] = variances * parent.sums(kept * sums)
            sums = sums - self.weights * parent.spread(own)
        finest = self.variance * self.finest.solve(sums[:, None])[:, 0]
        return means | dict.fromkeys(self.nest.terms[:1], finest)

    def effect_variances(self) -> dict[int, Array]:
        """Of each term's own, given the coarser terms."""
        variances = [self._finest_variances, *(each for _, each in self.stages)]
        return dict(zip(self.nest.terms, variances, strict=False))

    def row_variances(self) -> Array:
        return self.nest.rows.spread(self.variances())


class Bordered:
    """The first nest and the border. `ridge` is the prior precision of the regression's coefficients."""

    def __init__(
        self,
        layout: Layout,
        covariances: Sequence[Covariance],
        weights: Array,
        ridge: Array,
        like: "Bordered | None" = None,
    ) -> None:
        """`like` differs only in the covariances of terms in the border."""
        from scipy.linalg.lapack import dpotrf

        self.layout, self.rows = layout, layout.nests[0].rows
        self.tree: Tree = like.tree if like else Tree(layout.nests[0], covariances, weights)
        self.cross: Array
        """Effects × columns: the weighted sums of the border's columns."""
        self.absorbed: Array
        """How much of each column of the border the nest makes up for."""
        self.reduced: Array
        self.cross, self.absorbed, self.reduced = (
            (like.cross, like.absorbed, like.reduced) if like else self._eliminate(weights)
        )

        # The terms' effects are in units of their prior sd, which may then be 0.
        self.sd = np.ones(len(layout.order))
        for k, columns in layout.columns.items():
            self.sd[columns] = covariances[k].variance ** 0.5
        self.sd = self.sd[layout.order]
        schur, start = self.reduced * self.sd * self.sd[:, None], 0
        diagonal = np.einsum("ii->i", schur)
        self.blocks: dict[int, slice] = {}
        self.log_determinant = self.tree.log_determinant
        for k, columns in layout.columns.items():
            block = self.blocks[k] = slice(start, start := start + len(columns))
            precision, log_determinant = covariances[k].precision
            if precision.ndim == 1:
                diagonal[block] += precision
            else:
                schur[block, block] += precision
            self.log_determinant -= log_determinant
        self.regression = slice(start, None)
        diagonal[self.regression] += ridge
        self.root: Array
        self.root, failed = dpotrf(schur.T, lower=True, overwrite_a=True) if len(schur) else (schur, 0)
        if failed:
            raise np.linalg.LinAlgError("the terms' precision is not positive definite")
        pivots = 2 * np.log(self.root.diagonal())
        self.regression_log_determinant = float(pivots[self.regression].sum())
        self.log_determinant += float(pivots.sum())

    def _eliminate(self, weights: Array) -> tuple[Array, Array, Array]:
        border, order = self.layout.border, self.layout.order
        if self.layout.is_intercept:
            cross, gram = self.tree.weights[:, None], self.tree.weights.sum(keepdims=True)[None]
        else:
            cross, gram = border.cross_by(self.rows.codes, self.rows.size, weights), border.gram(weights)
        absorbed = self.tree.solve(cross)
        is_sparse = border.width > _WIDE and len(border.numbers) < border.width / 20
        if is_sparse and len(weights) * len(border.slots) < cross.size / 20:
            from scipy.sparse import csr_array

            cross = csr_array(cross)
        reduced = gram - cross.T @ absorbed
        # The subtraction is no more exact than this, and must not leave a negative variance.
        np.einsum("ii->i", reduced)[:] += 1e-13 * gram.diagonal()
        return cross, absorbed, reduced[np.ix_(order, order)]

    def solve(self, weighted: Array) -> tuple[Array, Array, Array]:
        """From rows × columns of weighted values: their sums, and the means of the nest and the border."""
        from scipy.linalg.lapack import dpotrs

        sums, order, sd = self.rows.sums(weighted), self.layout.order, self.sd[:, None]
        border = (
            sums.sum(axis=0, keepdims=True) if self.layout.is_intercept else self.layout.border_sums(weighted)
        )
        border = border - self.absorbed.T @ sums
        if len(order):
            border[order] = sd * dpotrs(self.root, sd * border[order], lower=True)[0]
        return sums, self.tree.solve(sums) - self.absorbed @ border, border

    def fit(self, weighted: Array) -> Array:
        _, nest, border = self.solve(weighted)
        return self._at_rows(nest, border)

    def _at_rows(self, nest: Array, border: Array) -> Array:
        if self.layout.is_intercept:
            return self.rows.spread(nest + border)
        return self.rows.spread(nest) + self.layout.border_spread(border)

    @cached_property
    def _loadings(self) -> Array:
        """Independent errors × the border's effects, in the order of elimination. It is triangular."""
        from scipy.linalg.lapack import dtrtri

        return dtrtri(self.root, lower=True)[0] * self.sd if len(self.sd) else self.root

    @cached_property
    def _covariance(self) -> Array:
        back = np.argsort(self.layout.order)
        return (self._loadings.T @ self._loadings)[np.ix_(back, back)]

    def row_variances(self) -> Array:
        border, codes = self.layout.border, self.rows.codes
        if self.layout.is_intercept:
            return (self.tree.variances() + self._covariance[0] * (1 - self.absorbed[:, 0]) ** 2)[codes]
        shared = self.absorbed @ self._covariance
        variances = (self.tree.variances() + np.vecdot(shared, self.absorbed))[codes]
        variances += border.quadratic(self._covariance)
        variances -= 2 * np.einsum("ij,ji->i", shared[codes, : len(border.numbers)], border.numbers)
        for slot in border.slots:
            variances -= 2 * shared[codes, np.minimum(slot, border.width - 1)] * (slot < border.width)
        return np.maximum(variances, 0)

    def covariance(self, first: Codes, second: Codes) -> Array:
        """Between the fitted values of pairs of rows, if the nest's finest effects are independent."""
        total = self.tree.covariance(self.rows.codes[first], self.rows.codes[second])
        step = 2**22 // (len(self.sd) + 1)
        for start in range(0, len(first), step):
            one, other = (self._unabsorbed(each[start : start + step]) for each in (first, second))
            total[start : start + step] += np.vecdot(one @ self._covariance, other)
        return total

    def _unabsorbed(self, positions: Codes) -> Array:
        border = self.layout.border
        slots = tuple(slot[positions] for slot in border.slots)
        rows = type(border)(border.numbers[:, positions], slots, border.width)
        return rows.dense() - self.absorbed[self.rows.codes[positions]]

    def effects(self, weighted: Array) -> tuple[Array, dict[int, Array], Array]:
        """The fitted values, the means of each term's effects, and the regression's coefficients."""
        sums, nest, border = self.solve(weighted[:, None])
        means = self.tree.effects((sums - self.cross @ border)[:, 0])
        means |= {k: border[columns, 0] for k, columns in self.layout.columns.items()}
        return self._at_rows(nest, border)[:, 0], means, border[self.layout.coefficients, 0]

    def effect_variances(self) -> tuple[dict[int, Array], Array]:
        """Of each term's effects given the coarser terms, and the covariance of the coefficients."""
        variances = self.tree.effect_variances()
        for k, block in self.blocks.items():
            own = self._loadings[block, block]
            variances[k] = own.T @ own if self.layout.terms[k].codes is None else np.vecdot(own.T, own.T)
        own = self._loadings[self.regression, self.regression]
        return variances, own.T @ own
