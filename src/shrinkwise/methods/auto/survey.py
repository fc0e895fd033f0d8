"""Read a table into a sample to fit priors to: its rows if they are few, or else a histogram's cells."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shrinkwise.core.design import Design
from shrinkwise.core.plan import Plan, gather
from shrinkwise.methods.auto import cells, centres
from shrinkwise.methods.auto.sample import Sample
from shrinkwise.methods.auto.terms import biased_sums, choose_terms, starting_centre
from shrinkwise.methods.problem import Problem, TooFewRows
from shrinkwise.rules.centre import Centre

FEWEST_ROWS = 3
MOST_GATHERED = 4_000
_MOST_PASSES = 12


@dataclass(frozen=True)
class Survey:
    sample: Sample
    start: Centre
    """Where to start fitting a centre to `sample`."""
    whole: Centre | None = None
    """For a histogram: the centre of the rows themselves, whose covariates are in the cells' offsets."""

    def complete(self, centre: Centre) -> Centre:
        """Turn a centre fitted to the sample into one for the rows."""
        if self.whole is None or not cells.needs_regression(self.whole.terms):
            return centre
        coefficients, refitted = self.whole.coefficients.copy(), cells.own_columns(centre.terms)
        coefficients[refitted] = centre.coefficients[refitted]
        return replace(self.whole, coefficients=coefficients, variance=centre.variance, growth=centre.growth)


def survey(problem: Problem, follow_trend: bool = True) -> Plan[Survey]:
    if problem.overview.count < FEWEST_ROWS:
        raise TooFewRows
    few = problem.overview.count <= MOST_GATHERED
    if few:
        rows = yield from gather()
        count, biased = np.ones(len(rows)), biased_sums(problem, rows)
    else:
        histogram, biased = yield lambda rows: (cells.first_look(problem, rows), biased_sums(problem, rows))
        rows, count = cells.as_rows(problem, histogram), histogram.counts
    terms = choose_terms(problem, rows, count, biased)
    terms = terms if follow_trend else replace(terms, trend=None)
    if few:
        sample = Sample.of(rows, terms)
        return Survey(sample, starting_centre(terms, sample))
    sample = cells.as_sample(terms, rows, count, terms.offset(rows), terms.position(rows))
    start = starting_centre(replace(terms, design=Design()), sample)
    first = Survey(sample, start, Centre.at_offset(terms, start.variance))
    return (yield from _close_in(first, problem.overview.least_noise))


def _close_in(last: Survey, least_noise: float) -> Plan[Survey]:
    """Bins are narrow only near the centre, so bin about each new centre until it stays where it is."""
    fitted = centres.fit_centre(last.start, last.sample, centres.MODE)
    centre = last.complete(fitted)
    for _ in range(_MOST_PASSES):
        typical = centres.typical_noise(last.sample, last.sample.against(fitted)) + centre.variance
        histogram, sums = yield partial(cells.look, centre, typical, least_noise)
        last = Survey(*cells.about(centre, histogram), centre)
        fitted = centres.fit_centre(last.start, last.sample, centres.MODE)
        if sums is None:
            if _bins_suit(last, fitted, typical):
                break
            centre = fitted
            continue
        before, centre = centre, replace(centres.move(centre, sums, typical), variance=fitted.variance)
        if centres.change(before, centre, sums, typical) < 2 * centres.SETTLED:
            # The cells' doubt came from the covariance before this step.
            old, new = (np.vdot(sums.gram, each.covariance) for each in (before, centre))
            sample = replace(last.sample, doubt=last.sample.doubt * (new / old if old > 0 else 1))
            return Survey(sample, last.start, centre)
    return last


def _bins_suit(last: Survey, fitted: Centre, typical: float) -> bool:
    """Whether the bins were centred within half an sd of `fitted`, and at most twice as wide as it needs."""
    before, after = last.sample.against(last.start), last.sample.against(fitted)
    moved = np.average((after.linear - before.linear) ** 2 / after.total, weights=last.sample.count)
    return bool(moved < 0.25 and last.start.variance - fitted.variance < 0.75 * typical)
