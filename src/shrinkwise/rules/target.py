"""What a linear rule shrinks toward."""

from dataclasses import dataclass, field

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.core.design import Design
from shrinkwise.core.matrix import Matrix
from shrinkwise.core.rows import Rows
from shrinkwise.core.storage import stored
from shrinkwise.families import Family
from shrinkwise.rules.base import Coefficients


@stored("target")
@dataclass(frozen=True)
class Target:
    """The rows' own target if it is `given`, plus a regression, kept inside the family's range.

    The regression's columns are `blended` contrasts of several biased estimates with their mean,
    then those of `design`. Either may be absent.
    """

    family: Family
    margin: float
    given: bool
    design: Design | None
    blended: int = 0
    linked: bool = False
    """Whether the regression is on the family's link scale."""
    coefficients: Array = field(default_factory=lambda: np.zeros(0))
    covariance: Array = field(default_factory=lambda: np.zeros((0, 0)))

    @property
    def width(self) -> int:
        return self.blended + (self.design.width if self.design else 0)

    def matrix(self, rows: Rows) -> Matrix | None:
        """The regression's columns; None if there is at most an intercept."""
        matrix = self.design.matrix(rows) if self.design and self.width > 1 else None
        if not self.blended:
            return matrix
        biased = self._biased(rows)
        contrasts = biased[: self.blended] - biased.mean(axis=0)
        if matrix is None:
            return Matrix(contrasts, (), self.blended)
        slots = tuple(slot + self.blended for slot in matrix.slots)
        return Matrix(np.vstack([contrasts, matrix.numbers]), slots, self.width)

    def predictor(self, rows: Rows, matrix: Matrix | None) -> Values:
        """The target before its link and its limits: a number, if that is the same for every row."""
        if not self.width:
            return self._linear(rows.target)
        regression: Values = self.coefficients[0] if matrix is None else matrix @ self.coefficients
        if not self.given:
            return regression
        return regression + (self._biased(rows).mean(axis=0) if self.blended else self._linear(rows.target))

    def _biased(self, rows: Rows) -> Array:
        """As estimates × rows. Their plain mean may differ from `rows.target`, which heeds their errors."""
        assert rows.biased is not None
        return self._linear(rows.biased.T)

    def _linear(self, given: Values) -> Values:
        """Put given targets on the regression's scale."""
        return self.family.link.forward(self.family.inside(given, self.margin)) if self.linked else given

    def at(self, rows: Rows) -> Values:
        predictor = self.predictor(rows, self.matrix(rows))
        return self.family.inside(
            self.family.link.inverse(predictor) if self.linked else predictor, self.margin
        )

    def variance(self, rows: Rows) -> Values:
        """How uncertain the fitted part is."""
        matrix = self.matrix(rows)
        variance = np.maximum(
            self.covariance.sum() if matrix is None else matrix.quadratic(self.covariance), 0
        )
        if not self.linked:
            return variance
        link = self.family.link
        # The second-order term keeps the doubt about a group with no events, whose slope is nil.
        return link.slope(link.inverse(self.predictor(rows, matrix))) ** 2 * variance * (1 + variance)

    def named(self) -> Coefficients | None:
        if self.design is None:
            return None
        own, link = slice(self.blended, None), self.family.link.name if self.linked else "identity"
        return Coefficients.of(self.design, self.coefficients[own], self.covariance[own, own], link)
