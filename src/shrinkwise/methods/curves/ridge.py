"""A robust regression on the link scale, whose blocks of columns each have a fitted prior variance.

It uses only the family's variance function (Wedderburn 1974), with the true values' own variance added.
"""

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.matrix import inverse
from shrinkwise.core.newton import iterations
from shrinkwise.core.rows import Rows
from shrinkwise.families.links import IDENTITY
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.terms.sites import FAR

# The fit has settled when a step moves it by less than this χ², summed over all the rows.
_SETTLED = 0.3


class Ridge:
    """A straight line to begin with. A copy that is fitted again goes on from there."""

    def __init__(self, predictor: Predictor, rows: Rows, copies: Array) -> None:
        self.predictor, self.rows, self.copies = predictor, rows, copies
        self.offset, self._line = predictor.offset_of(rows), predictor.matrix(rows)
        # Each row starts on its own, held a little toward the middle so that it has a logarithm.
        middle = np.average(rows.value, weights=copies / rows.noise)
        share = 0 if predictor.link is IDENTITY else 0.1
        self._linearise(predictor.to_linear(rows.value + share * (middle - rows.value)) - self.offset)
        spread = np.square(self.linear - np.median(self.linear))
        self._reweigh(float(2 * np.median(spread) or spread.mean()))
        self._unit = self.own_variance + float(np.median(self.noise))
        """A likely prior variance for a block."""
        self.fit(np.zeros((0, len(rows))), np.zeros(0, int))

    def _linearise(self, linear: Array) -> None:
        """Find the normal model that stands in for the rows, about a predictor that is without the offset."""
        family, mean = self.predictor.family, self.predictor.to_mean(self.offset + linear)
        gap, slope, variance = self.rows.value - mean, family.link.slope(mean), family.variance(mean)
        self.linear, self.residual = linear, gap / slope
        self.noise = self.rows.noise * (variance / slope) / slope
        # A single binomial trial has the same variance however the true rates scatter.
        self._exposure = np.maximum(1 + family.coefficients[2] * self.rows.noise, 0)
        # The variance a third of the way to the value makes a skewed family's residual fair to both sides.
        self._fair = variance / family.variance(family.inside(mean + gap / 3, self.predictor.margin))

    def _reweigh(self, own_variance: float) -> None:
        """`weights` are of one copy of each row."""
        self.own_variance, self.precision = own_variance, 1 / (self.noise + own_variance * self._exposure)
        self.weights = self.precision / np.maximum(self.residual**2 * self.precision * self._fair / FAR, 1)

    def _next_variance(self, df: float) -> float:
        """A step of Fisher scoring. It stays a standard error above 0, lest a few precise rows decide all."""
        self._reweigh(self.own_variance)
        share = self._exposure * self.precision
        information = self.copies @ share**2
        if not information:
            return self.own_variance
        squares = self.weights * self.residual**2 / max(1 - df / self.copies.sum(), 0.1)
        least = np.median(self.noise) / np.sqrt(self.copies.sum())
        variance = self.own_variance + self.copies @ (share * (squares - 1)) / information
        return float(max(variance, self.own_variance / 8, min(least, self.own_variance)))

    def fit(self, columns: Array, blocks: Codes) -> None:
        """With these columns in front of the line's.

        MacKay's (1992) updates find the blocks' variances. Each is held toward that of all the blocks
        together by half a degree of freedom.
        """
        self.matrix, first, unit = self._line.after(columns), self.predictor.intercept, self._unit
        slopes, categories = len(self._line.numbers) - first - 1, self._line.width - len(self._line.numbers)
        of_line = np.repeat([3, 0, 1, 2], [first, 1, slopes, categories])
        blocks = np.append(blocks + of_line.max() + 1, of_line)
        # Block 0 is the intercept. The covariates divide their block's variance among them.
        sizes, variances = np.where(blocks == 1, 1 / slopes, 1), np.append(1e12 * unit, [unit] * blocks.max())
        origin = np.median(self.linear)
        for step in iterations(200, "the curves"):
            before, weights, precision = self.weights, self.copies * self.weights, self.precision
            gram = self.matrix.gram(weights)
            right = self.matrix.cross(weights * (self.linear - origin + self.residual))
            for _ in range(2):
                prior = sizes * variances[blocks]
                self.covariance = inverse(gram + np.diag(1 / prior))
                self.coefficients = self.covariance @ right
                df = np.bincount(blocks, 1 - self.covariance.diagonal() / prior)[1:].clip(1e-9)
                squares = np.bincount(blocks, self.coefficients**2 / sizes)[1:]
                pooled = np.exp(df @ np.log(squares / df + 1e-9 * unit) / df.sum())
                variances[1:] = np.clip((squares + pooled / 2) / (df + 1 / 2), 1e-9 * unit, 1e4 * unit)
            self.coefficients[blocks == 0] += origin
            # Weights that follow the fit can make it swing, so late steps are shortened.
            move, pace = self.matrix @ self.coefficients - self.linear, min(1, (10 / (step + 1)) ** 2)
            move = pace * (move if self.predictor.link is IDENTITY or not step else move.clip(-2, 2))
            self._linearise(self.linear + move)
            self._reweigh((1 - pace) * self.own_variance + pace * self._next_variance(1 + df.sum()))
            if weights @ move**2 < _SETTLED and np.mean(np.abs(self.precision / precision - 1)) < 0.03:
                break
        self.weights = before  # Those that `covariance` is for.

    def left_out(self) -> Array:
        """Each row's prediction from the others, and its variance, by the Sherman-Morrison formula."""
        variance = self.matrix.quadratic(self.covariance).clip(0)
        leverage = np.minimum(self.weights * variance, 1 - 1e-9)
        return np.array([self.linear - leverage / (1 - leverage) * self.residual, variance / (1 - leverage)])
