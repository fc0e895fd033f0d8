"""Read a table into a sample to fit priors to: its rows if they are few, or else a histogram of residuals."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.design import Design
from shrinkwise.core.matrix import Matrix
from shrinkwise.core.plan import Plan, gather
from shrinkwise.core.rows import Rows
from shrinkwise.families import Family
from shrinkwise.families.links import IDENTITY
from shrinkwise.methods.auto import centres
from shrinkwise.methods.auto.regression import Sums
from shrinkwise.methods.auto.sample import Sample, with_half_event
from shrinkwise.methods.auto.terms import biased_sums, choose_terms, starting_centre
from shrinkwise.methods.problem import Problem, TooFewRows
from shrinkwise.rules.centre import Centre, Terms
from shrinkwise.summaries.histogram import Histogram

FEWEST_ROWS = 3
MOST_GATHERED = 4_000
_MOST_PASSES = 12
# The widths of bins: in sd of the residual, in log noise, in sd along the trend, and on the link's scale.
_RESIDUAL_BIN, _NOISE_BIN, _TREND_BIN, _CENTRE_BIN = 0.1, 0.3, 0.15, 0.4


@dataclass(frozen=True)
class Survey:
    sample: Sample
    start: Centre
    """Where to start fitting a centre to `sample`."""
    whole: Centre | None = None
    """For a histogram: the centre that its residuals are from. Its covariates are in the cells' offsets."""

    def complete(self, centre: Centre) -> Centre:
        """Turn a centre fitted to the sample into one for the rows."""
        if self.whole is None or not _needs_regression(self.whole.terms):
            return centre
        coefficients, refitted = self.whole.coefficients.copy(), _refitted(centre.terms)
        coefficients[refitted] = centre.coefficients[refitted]
        return replace(self.whole, coefficients=coefficients, variance=centre.variance, growth=centre.growth)


def survey(problem: Problem, follow_trend: bool = True) -> Plan[Survey]:
    if problem.overview.count < FEWEST_ROWS:
        raise TooFewRows
    if problem.overview.count <= MOST_GATHERED:
        rows = yield from gather()
        count, biased = np.ones(len(rows)), biased_sums(problem, rows)
    else:
        histogram, biased = yield lambda rows: (_first_look(problem, rows), biased_sums(problem, rows))
        rows, count = _as_rows(problem, histogram), histogram.counts
    terms = choose_terms(problem, rows, count, biased)
    terms = terms if follow_trend else replace(terms, trend=None)
    if problem.overview.count <= MOST_GATHERED:
        sample = Sample.of(rows, terms)
        return Survey(sample, starting_centre(terms, sample))
    sample = _as_sample(terms, rows, count, terms.offset(rows), terms.position(rows))
    start = starting_centre(replace(terms, design=Design()), sample)
    whole = Centre(terms, np.zeros(terms.width), np.zeros((terms.width, terms.width)), start.variance)
    return (yield from _close_in(Survey(sample, start, whole), problem.overview.least_noise))


def _close_in(last: Survey, least_noise: float) -> Plan[Survey]:
    """Bins are narrow only near the centre, so bin about each new centre until it stays where it is."""
    fitted = centres.fit_centre(last.start, last.sample, centres.MODE)
    centre = last.complete(fitted)
    for _ in range(_MOST_PASSES):
        typical = centres.typical_noise(last.sample, last.sample.against(fitted)) + centre.variance
        histogram, sums = yield partial(_look, centre, typical, least_noise)
        last = _about(centre, histogram)
        fitted = centres.fit_centre(last.start, last.sample, centres.MODE)
        if sums is None:
            before, after = (last.sample.against(each) for each in (last.start, fitted))
            moved = last.sample.count @ ((after.linear - before.linear) ** 2 / after.total) / last.sample.size
            if moved < 0.25 and centre.variance - fitted.variance < 0.75 * typical:
                break
            centre = fitted
        else:
            after = replace(
                centres.move(centre, sums, typical), variance=fitted.variance, growth=fitted.growth
            )
            if centres.change(centre, after, sums, typical) < 2 * centres.SETTLED:
                return replace(last, whole=after)
            centre = after
    return last


def _needs_regression(terms: Terms) -> bool:
    return terms.width > terms.trend_width + 1


def _refitted(terms: Terms) -> list[int]:
    """The columns that a histogram's cells have: the trend's and the intercept."""
    return [*range(terms.trend_width), terms.intercept]


def _first_look(problem: Problem, rows: Rows) -> Histogram:
    """Bin about the target or the middle of the range, which doesn't depend on the order of the rows."""
    family, overview = problem.family, problem.overview
    middle = (overview.least_value + overview.most_value) / 2
    mean = family.inside(middle if rows.target is None else rows.target, problem.margin)
    span = np.log(overview.most_noise) - np.log(overview.least_noise)
    coordinates = [
        _residual_bin(family, problem.margin, rows, mean, 0),
        np.log(rows.noise / overview.least_noise) / np.clip(span / 40, 1e-3, _NOISE_BIN),
    ]
    if rows.size is not None:
        coordinates.append(np.log(np.fmax(rows.size, 1e-9)) / _TREND_BIN)
    if rows.target is not None:
        coordinates += _centre_bin(family, mean)
    columns = [
        rows.value,
        np.sqrt(rows.noise),
        *(each for each in (rows.size, rows.target) if each is not None),
    ]
    return Histogram.of(coordinates, columns)


def _as_rows(problem: Problem, histogram: Histogram) -> Rows:
    anchor, (value, se, *rest) = problem.overview.anchor, histogram.means
    size, target = (None if column is None else rest.pop(0) for column in (anchor.size, anchor.target))
    return Rows(value, se**2, size=size, target=target)


def _look(centre: Centre, typical: float, least_noise: float, rows: Rows) -> tuple[Histogram, Sums | None]:
    terms, family = centre.terms, centre.terms.family
    sample = Sample.of(rows, terms)
    linear = sample.offset + sample.matrix @ centre.coefficients
    mean = terms.mean(linear)
    coordinates = [
        _residual_bin(family, terms.margin, rows, mean, centre.variance),
        np.log(rows.noise / least_noise) / _NOISE_BIN,
        sample.position / _TREND_BIN,
        *_centre_bin(family, mean),
    ]
    base = terms.origin if family.has_constant_variance else 0
    columns = [rows.value - base, np.sqrt(rows.noise), mean - base, sample.position]
    columns += [] if rows.size is None else [rows.size]
    if not _needs_regression(terms):
        return Histogram.of(coordinates, columns), None
    sums = centres.regression_sums(sample, sample.against(centre), centres.MEAN, typical)
    return Histogram.of(coordinates, [*columns, sample.matrix.quadratic(centre.covariance)]), sums


def _residual_bin(family: Family, margin: float, rows: Rows, mean: Array, variance: float) -> Array:
    """Residuals on the link's scale: even bins near the centre, and far out a twentieth as wide as they are far."""
    value, mean = (
        family.inside(with_half_event(family, each, rows.noise), margin) for each in (rows.value, mean)
    )
    slope = family.link.slope(mean)
    total = rows.noise * (family.variance(mean) / slope / slope) + variance
    residual = (family.link.forward(value) - family.link.forward(mean)) / np.sqrt(total)
    return np.arcsinh(residual / 2) * (2 / _RESIDUAL_BIN)


def _centre_bin(family: Family, mean: Array) -> list[Array]:
    """Where the variance depends on the mean, rows with different centres can't share a cell."""
    if family.has_constant_variance:
        return []
    level = np.log(family.variance(mean)) if family.link is IDENTITY else family.link.forward(mean)
    return [level / _CENTRE_BIN]


def _about(centre: Centre, histogram: Histogram) -> Survey:
    terms = centre.terms
    value, se, mean, position, *rest = histogram.means
    doubt = rest.pop() if _needs_regression(terms) else 0.0
    base = terms.origin if terms.family.has_constant_variance else 0
    rows = Rows(value + base, se**2, size=rest[0] if rest else None)
    coefficients = np.zeros(terms.intercept + 1)
    coefficients[_refitted(terms)] = centre.coefficients[_refitted(terms)]
    start = replace(
        centre,
        terms=replace(terms, design=Design()),
        coefficients=coefficients,
        covariance=np.diag(0 * coefficients),
    )
    sample = _as_sample(terms, rows, histogram.counts, terms.linear(mean + base), position)
    return Survey(
        replace(sample, offset=sample.offset - sample.matrix @ coefficients, doubt=doubt), start, centre
    )


def _as_sample(terms: Terms, cells: Rows, count: Array, offset: Array, position: Array) -> Sample:
    columns = np.zeros((terms.intercept + 1, len(cells)))
    columns[-1] = 1
    if terms.trend is not None:
        columns[: terms.trend_width] = terms.trend.columns(position)
    return Sample(
        cells.value, cells.noise, cells.size, count, position, offset, Matrix(columns, (), len(columns))
    )
