"""Read a table into a sample to fit priors to: its rows if they are few, or else a histogram's cells."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.matrix import Matrix
from shrinkwise.core.newton import iterations
from shrinkwise.core.plan import Plan, gather
from shrinkwise.core.rows import Rows
from shrinkwise.methods.auto import cells
from shrinkwise.methods.auto.centre import MODE, SETTLED, change, fit_centre, move, typical_noise
from shrinkwise.methods.auto.sample import Centre, Sample, Specification
from shrinkwise.methods.auto.specification import biased_sums, specify, starting_centre
from shrinkwise.methods.problem import Problem, TooFewRows
from shrinkwise.summaries.histogram import MOST_GATHERED

FEWEST_ROWS = 3
# Later steps of a regression are shortened, as in a small table's fit.
_FULL_PASSES = 8


@dataclass(frozen=True)
class Survey:
    sample: Sample
    start: Centre
    """Where to start fitting a centre to `sample`."""
    whole: Centre | None = None
    """For a histogram: the centre of the rows themselves, whose covariates are in the cells' offsets."""

    @property
    def has_regression_in_offset(self) -> bool:
        return self.whole is not None and cells.needs_regression(self.whole.specification)

    def without_trend(self) -> "Survey":
        width, matrix = self.start.specification.trend_width, self.sample.matrix
        matrix = Matrix(
            matrix.numbers[width:], tuple(slot - width for slot in matrix.slots), matrix.width - width
        )
        whole = None if self.whole is None else self.whole.without_trend()
        return Survey(replace(self.sample, matrix=matrix), self.start.without_trend(), whole)

    def complete(self, centre: Centre) -> Centre:
        """Turn a centre fitted to the sample into one for the rows."""
        if self.whole is None or not self.has_regression_in_offset:
            return centre
        coefficients, refitted = self.whole.coefficients.copy(), cells.own_columns(centre.specification)
        coefficients[refitted] = centre.coefficients[refitted]
        return self.whole._replace(coefficients=coefficients, variance=centre.variance, growth=centre.growth)


@dataclass(frozen=True)
class FirstLook:
    """The rows themselves if `count` is None, and otherwise coarse cells of so many rows."""

    rows: Rows
    count: Array | None
    specification: Specification


def first_look(problem: Problem) -> Plan[FirstLook]:
    if problem.overview.count < FEWEST_ROWS:
        raise TooFewRows
    if problem.overview.count <= MOST_GATHERED:
        rows = yield from gather()
        biased = biased_sums(problem, rows)
        return FirstLook(rows, None, specify(problem, rows, np.ones(len(rows)), biased))
    histogram, biased = yield lambda rows: (
        cells.first_look(problem, rows),
        biased_sums(problem, rows),
    )
    rows, count = cells.as_rows(problem, histogram), histogram.counts
    return FirstLook(rows, count, specify(problem, rows, count, biased))


def survey(problem: Problem, look: FirstLook, specification: Specification) -> Plan[Survey]:
    rows = look.rows
    if look.count is None:
        sample = Sample.of(rows, specification)
        return Survey(sample, starting_centre(specification, sample))
    # The first cells know nothing of a term, so they give only a rough start.
    predictor, position = specification.predictor, specification.position(rows)
    offset = specification.origin if predictor.offset == "none" else predictor.offset_of(rows)
    sample = cells.as_sample(specification, rows, look.count, offset, position)
    start = starting_centre(cells.of_cells(specification), sample)
    first = Survey(sample, start, Centre.at_offset(specification, start.variance))
    return (yield from _close_in(first, problem.overview.least_noise))


def _close_in(last: Survey, least_noise: float) -> Plan[Survey]:
    """Bins are narrow only near the centre, so bin about each new centre until it stays where it is."""
    fitted = fit_centre(last.start, last.sample, MODE)
    centre = last.complete(fitted)
    for step in iterations(60, "the prior's mean"):
        length = 0.7 ** max(step - _FULL_PASSES, 0)
        typical = typical_noise(last.sample, last.sample.against(fitted)) + centre.variance
        histogram, sums = yield partial(cells.look, centre, typical, least_noise)
        last = Survey(*cells.about(centre, histogram), centre)
        fitted = fit_centre(last.start, last.sample, MODE)
        if sums is None:
            if length * _misfit_of_bins(last, fitted, typical) < 1:
                break
            centre = fitted
            continue
        variance = centre.variance * (fitted.variance / centre.variance) ** length
        before, centre = centre, move(centre, sums, typical, length)._replace(variance=variance)
        if change(before, centre, sums, typical) < 2 * SETTLED:
            # The variance of the cells' offsets came from the covariance before this step.
            old, new = (np.vdot(sums.gram, each.covariance) for each in (before, centre))
            variance = last.sample.fitted_variance * (new / old if old > 0 else 1)
            return Survey(replace(last.sample, fitted_variance=variance), last.start, centre)
    return last


def _misfit_of_bins(last: Survey, fitted: Centre, typical: float) -> float:
    """Under 1 if the bins were centred within half an sd of `fitted`, and at most twice too wide."""
    before, after = last.sample.against(last.start), last.sample.against(fitted)
    moved = np.average((after.linear - before.linear) ** 2 / after.total, weights=last.sample.count)
    return float(max(moved / 0.25, (last.start.variance - fitted.variance) / (0.75 * typical)))
