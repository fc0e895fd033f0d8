"""A robust regression on the link scale, whose blocks of columns each have a fitted prior variance.

It uses only the family's variance function (Wedderburn 1974), with the true values' own variance added.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Values
from shrinkwise.core.matrix import Matrix, inverse
from shrinkwise.core.newton import iterations
from shrinkwise.core.rows import Rows
from shrinkwise.families.links import IDENTITY
from shrinkwise.prior.predictor import Predictor

# A row further than this many sds from the fit counts as if its variance had put it there.
_FAR = 3.0
# The fit has settled when a step moves it by less than this χ², summed over all the rows.
_SETTLED = 0.3


@dataclass(frozen=True)
class State:
    """The normal model that stands in for the rows, about the predictor `linear`."""

    predictor: Predictor
    rows: Rows
    copies: Array
    offset: Values
    linear: Array
    """Without the offset."""
    own_variance: float

    @cached_property
    def _parts(self) -> tuple[Array, Array, Array, Array]:
        family, rows = self.predictor.family, self.rows
        mean = self.predictor.to_mean(self.offset + self.linear)
        gap, slope, variance = rows.value - mean, family.link.slope(mean), family.variance(mean)
        # A single binomial trial has the same variance however the true rates scatter.
        exposure = np.maximum(1 + family.coefficients[2] * rows.noise, 0)
        # The variance a third of the way to the value makes a skewed family's residual fair to both sides.
        fair = variance / family.variance(family.inside(mean + gap / 3, self.predictor.margin))
        return gap / slope, rows.noise * (variance / slope) / slope, exposure, fair

    @property
    def residual(self) -> Array:
        return self._parts[0]

    @property
    def noise(self) -> Array:
        return self._parts[1]

    @cached_property
    def precision(self) -> Array:
        return 1 / (self.noise + self.own_variance * self._parts[2])

    @cached_property
    def weights(self) -> Array:
        """Of one copy of each row."""
        return self.precision / np.maximum(self.residual**2 * self.precision * self._parts[3] / _FAR**2, 1)

    def next_variance(self, df: float) -> float:
        """A step of Fisher scoring. It stays a standard error above 0, lest a few precise rows decide all."""
        share = self._parts[2] * self.precision
        information = self.copies @ share**2
        if not information:
            return self.own_variance
        squares = self.weights * self.residual**2 / max(1 - df / self.copies.sum(), 0.1)
        least = np.median(self.noise) / np.sqrt(self.copies.sum())
        variance = self.own_variance + self.copies @ (share * (squares - 1)) / information
        return float(max(variance, self.own_variance / 8, min(least, self.own_variance)))


@dataclass(frozen=True)
class Ridge:
    state: State
    coefficients: Array
    covariance: Array
    matrix: Matrix

    @property
    def residual(self) -> Array:
        return self.state.linear + self.state.residual - self.matrix @ self.coefficients

    def left_out(self) -> Array:
        """Each row's prediction from the others, and its variance, by the Sherman-Morrison formula."""
        variance = self.matrix.quadratic(self.covariance).clip(0)
        leverage = np.minimum(self.state.weights * variance, 1 - 1e-9)
        linear = self.matrix @ self.coefficients - leverage / (1 - leverage) * self.residual
        return np.array([linear, variance / (1 - leverage)])


def start(predictor: Predictor, rows: Rows, copies: Array) -> State:
    """Each row on its own, held a little toward the middle so that it has a logarithm."""
    offset, middle = predictor.offset_of(rows), np.average(rows.value, weights=copies / rows.noise)
    share = 0 if predictor.link is IDENTITY else 0.1
    linear = predictor.to_linear(rows.value + share * (middle - rows.value)) - offset
    spread = np.square(linear - np.median(linear))
    return State(predictor, rows, copies, offset, linear, float(2 * np.median(spread) or spread.mean()))


def fit_ridge(state: State, matrix: Matrix, blocks: Codes, unit: float) -> Ridge:
    """Block 0 is the intercept. `unit` is a likely prior variance for the others.

    MacKay's (1992) updates find the blocks' variances. Each is held toward that of all the blocks
    together by half a degree of freedom.
    """
    variances = np.append(1e12 * unit, np.full(blocks.max(), unit))
    origin = np.median(state.linear)
    for step in iterations(200, "the curves"):
        weights = state.copies * state.weights
        gram, right = matrix.gram(weights), matrix.cross(weights * (state.linear - origin + state.residual))
        for _ in range(2):
            covariance = inverse(gram + np.diag(1 / variances[blocks]))
            coefficients = covariance @ right
            df = np.bincount(blocks, 1 - covariance.diagonal() / variances[blocks])[1:].clip(1e-9)
            squares = np.bincount(blocks, coefficients**2)[1:]
            pooled = np.exp(df @ np.log(squares / df + 1e-9 * unit) / df.sum())
            variances[1:] = np.clip((squares + pooled / 2) / (df + 1 / 2), 1e-9 * unit, 1e4 * unit)
        coefficients[blocks == 0] += origin
        move = matrix @ coefficients - state.linear
        # Weights that follow the fit can make it swing, so late steps are shortened.
        pace = min(1, (10 / (step + 1)) ** 2)
        move = pace * (move if state.predictor.link is IDENTITY or not step else move.clip(-2, 2))
        moved = replace(state, linear=state.linear + move)
        variance = state.own_variance + pace * (moved.next_variance(1 + df.sum()) - state.own_variance)
        before, state = state, replace(moved, own_variance=variance)
        if weights @ move**2 < _SETTLED and np.mean(np.abs(state.precision / before.precision - 1)) < 0.03:
            break
    return Ridge(before, coefficients, covariance, matrix)
