"""Condense a table into a sample to fit priors to: its rows if they are few, or else a histogram's cells."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.core.matrix import Matrix
from shrinkwise.core.newton import iterations
from shrinkwise.core.plan import Plan, gather
from shrinkwise.core.rows import Rows
from shrinkwise.methods.auto import cells
from shrinkwise.methods.auto.centre import MODE, SETTLED, change, fit_centre, move, starting_centre
from shrinkwise.methods.auto.sample import Centre, Sample, Specification
from shrinkwise.methods.auto.specification import biased_sums, specify
from shrinkwise.methods.problem import Problem, TooFewRows
from shrinkwise.summaries.histogram import MOST_GATHERED

# As a share of the exposure, which must stay positive.
_MOST_APART = 0.8
_FEWEST_ROWS = 3
# Later steps of a regression are shortened, as in a small table's fit.
_FULL_PASSES = 8


@dataclass(frozen=True)
class Condensed:
    sample: Sample
    start: Centre
    """Where to start fitting a centre to `sample`."""
    whole: Centre | None = None
    """For a histogram: the centre of the rows themselves, whose covariates are in the cells' offsets."""

    @property
    def has_regression_in_offset(self) -> bool:
        return self.whole is not None and self.whole.specification.has_regression

    def without_trend(self) -> "Condensed":
        width, matrix = self.start.specification.trend_width, self.sample.matrix
        slots = tuple(slot - width for slot in matrix.slots)
        sample = replace(self.sample, matrix=Matrix(matrix.numbers[width:], slots, matrix.width - width))
        return Condensed(sample, self.start.without_trend(), self.whole and self.whole.without_trend())

    def complete(self, centre: Centre) -> Centre:
        """Turn a centre fitted to the sample into one for the rows."""
        if self.whole is None or not self.has_regression_in_offset:
            return centre
        coefficients, refitted = self.whole.coefficients.copy(), centre.specification.own_columns
        coefficients[refitted] = centre.coefficients[refitted]
        return self.whole._replace(coefficients=coefficients, variance=centre.variance, growth=centre.growth)


@dataclass(frozen=True)
class FirstLook:
    """The rows themselves if `count` is None, and otherwise cells of so many rows."""

    rows: Rows
    count: Array | None
    specification: Specification
    middle: float = 0.0
    """What the rows were binned about, if they have no target."""


def first_look(problem: Problem) -> Plan[FirstLook]:
    overview = problem.overview
    if overview.count < _FEWEST_ROWS:
        raise TooFewRows
    if overview.count <= MOST_GATHERED:
        rows = yield from gather()
        return FirstLook(rows, None, specify(problem, rows, np.ones(len(rows)), biased_sums(problem, rows)))
    middle = (overview.least_value + overview.most_value) / 2
    if problem.design.width == 1 and problem.structure is None and overview.anchor.target is None:
        # Cells about the mean usually spare a plain table the work of binning it again.
        middle = yield lambda rows: rows.value.sum() / overview.count
    histogram, biased = yield lambda rows: (
        cells.first_look(problem, middle, rows),
        biased_sums(problem, rows),
    )
    rows, count = cells.as_rows(problem.family, middle, histogram), histogram.counts
    return FirstLook(rows, count, specify(problem, rows, count, biased), middle)


def condense(problem: Problem, look: FirstLook, specification: Specification) -> Plan[Condensed]:
    table = yield from _binned(problem, look, specification)
    return replace(table, sample=_with_zeros_apart(problem, table.sample)) if problem.zeros_differ else table


def _with_zeros_apart(problem: Problem, sample: Sample) -> Sample:
    """Split each row with no event into halves, whose exposures are an sd to either side of the one assumed.

    Given one exposure, such rows would seem so alike that a shape would end in a wall above them.
    """
    family, sd = problem.family, min(problem.zeros_differ, _MOST_APART)
    is_zero = family.inside(sample.value, problem.margin) != sample.value
    at = np.append(np.arange(len(is_zero)), np.flatnonzero(is_zero))
    split = replace(sample, **{name: each[at] for name, each in vars(sample).items() if _by_row(each)})
    noise = split.noise / np.append(1 - sd * is_zero, np.full(is_zero.sum(), 1 + sd))
    noise = np.minimum(noise, 1) if family.coefficients[2] < 0 else noise
    return replace(split, noise=noise, count=split.count / (1 + is_zero[at]))


def _by_row(part: object) -> bool:
    return isinstance(part, Matrix) or (isinstance(part, np.ndarray) and part.ndim > 0)


def _binned(problem: Problem, look: FirstLook, specification: Specification) -> Plan[Condensed]:
    """Bins are narrow only near the centre, so bin about each new centre until it stays where it is."""
    if look.count is None:
        sample = Sample.of(look.rows, specification)
        return Condensed(sample, starting_centre(specification, sample))
    sample = cells.as_sample(specification, look.rows, look.count)
    start = starting_centre(specification.without_covariates(), sample)
    last = Condensed(sample, start, Centre.at_offset(specification, start.variance))
    fitted = fit_centre(start, sample, MODE)
    binned_about = (
        specification.predictor.to_linear(look.middle) if look.rows.target is None else sample.offset
    )
    if (
        not specification.has_regression
        and specification.term is None
        and _moved(sample, binned_about, fitted) < 1
    ):
        return last
    centre = last.complete(fitted)
    for step in iterations(60, "the prior's mean"):
        length = 0.7 ** max(step - _FULL_PASSES, 0)
        typical = last.sample.typical(last.sample.against(fitted).noise) + centre.variance
        histogram, sums = yield partial(cells.look, centre, typical, problem.overview.least_noise)
        last = Condensed(*cells.about(centre, histogram), centre)
        fitted = fit_centre(last.start, last.sample, MODE)
        if sums is None:
            moved = _moved(last.sample, last.sample.against(last.start).linear, fitted)
            # The bins may be up to twice too wide.
            if length * max(moved, (centre.variance - fitted.variance) / (0.75 * typical)) < 1:
                break
            centre = fitted
            continue
        variance = centre.variance * (fitted.variance / centre.variance) ** length
        before, centre = centre, move(centre, sums, typical, length)._replace(variance=variance)
        if change(before, centre, sums, typical) < 2 * SETTLED:
            # The variance of the cells' offsets came from the covariance before this step.
            old, new = (np.vdot(sums.gram, each.covariance) for each in (before, centre))
            variance = last.sample.fitted_variance * (new / old if old > 0 else 1)
            return Condensed(replace(last.sample, fitted_variance=variance), last.start, centre)
    return last


def _moved(sample: Sample, binned_about: Values, fitted: Centre) -> float:
    """Under 1 if the bins were centred within half an sd of `fitted`."""
    at = sample.against(fitted)
    return float(4 * sample.count @ ((at.linear - binned_about) ** 2 / at.total) / sample.size)
