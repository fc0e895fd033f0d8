"""Any rule's answers, each moved by its row's own step so that they add up to a known total."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.core.rows import Rows
from shrinkwise.families import Family
from shrinkwise.models.unusual import Wrapper
from shrinkwise.rules.base import Description
from shrinkwise.rules.posterior import Posterior


def stepped(family: Family, values: Values, step: Values) -> Array:
    """Move on the link's scale, where no step leaves the range."""
    moved: Array = family.link.inverse(family.link.forward(values) + step)
    return np.where(np.equal(step, 0), values, moved)


@dataclass(frozen=True)
class Moved(Wrapper):
    """A row's interval and posterior take the same step as its estimate."""

    family: Family
    bounds: tuple[float, float]

    def estimate(self, rows: Rows) -> Array:
        return self._move(self.inner.estimate(rows), rows)

    def describe(self, rows: Rows) -> Description:
        description = self.inner.describe(rows)
        return replace(description, se=description.se * self._stretch(self.inner.estimate(rows), rows.move))

    def interval(self, rows: Rows, level: float) -> tuple[Array, Array]:
        lower, upper = (np.clip(end, *self.family.range) for end in self.inner.interval(rows, level))
        return self._move(lower, rows), self._move(upper, rows)

    def posterior(self, rows: Rows) -> Posterior:
        before, step = self.inner.posterior(rows), np.asarray(rows.move)[:, None]
        variances = before.variances * self._stretch(before.means, step) ** 2
        return replace(before, means=stepped(self.family, before.means, step), variances=variances)

    def _move(self, values: Array, rows: Rows) -> Array:
        return np.clip(stepped(self.family, values, rows.move), *np.clip(self.family.range, *self.bounds))

    def _stretch(self, values: Array, step: Values) -> Array:
        before, after = (
            self.family.link.slope(each) for each in (values, stepped(self.family, values, step))
        )
        return np.where(before > 0, after / before, 1)
