"""Bin a large table by residual and precision, and read the cells back as weighted rows."""

from dataclasses import replace

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.core.design import Design
from shrinkwise.core.matrix import Matrix
from shrinkwise.core.rows import Rows
from shrinkwise.families import Family
from shrinkwise.families.links import IDENTITY
from shrinkwise.methods.auto.centre import MEAN, regression_sums
from shrinkwise.methods.auto.regression import Sums
from shrinkwise.methods.auto.sample import Centre, Sample, Specification, with_half_event
from shrinkwise.methods.problem import Problem
from shrinkwise.summaries.histogram import Histogram

# The widths of bins: in sd of the residual, in log noise, in sd along the trend, and on the link's scale.
_RESIDUAL_BIN, _NOISE_BIN, _TREND_BIN, _CENTRE_BIN = 0.1, 0.3, 0.15, 0.4


def needs_regression(specification: Specification) -> bool:
    """Whether the predictor has columns that the cells don't."""
    return specification.predictor.width > len(own_columns(specification))


def own_columns(specification: Specification) -> list[int]:
    """The columns that cells have: the trend's and the intercept."""
    return [*range(specification.trend_width), specification.predictor.intercept]


def of_cells(specification: Specification) -> Specification:
    return replace(specification, predictor=replace(specification.predictor, design=Design()))


def first_look(problem: Problem, rows: Rows) -> Histogram:
    """Bin about the target or the middle of the range, which doesn't depend on the order of the rows."""
    family, overview = problem.family, problem.overview
    middle = (overview.least_value + overview.most_value) / 2
    mean = family.inside(middle if rows.target is None else rows.target, problem.margin)
    span = np.log(overview.most_noise) - np.log(overview.least_noise)
    coordinates = [
        _residual_bin(family, problem.margin, rows, mean, 0),
        np.log(rows.noise / overview.least_noise) / np.clip(span / 40, 1e-3, _NOISE_BIN),
        *([] if rows.size is None else [np.log(np.fmax(rows.size, 1e-9)) / _TREND_BIN]),
        *([] if rows.target is None else _centre_bin(family, mean)),
    ]
    optional = rows.size, rows.target
    return Histogram.of(
        coordinates, [rows.value, np.sqrt(rows.noise), *(c for c in optional if c is not None)]
    )


def as_rows(problem: Problem, histogram: Histogram) -> Rows:
    """The cells of `first_look`."""
    anchor, (value, se, *optional) = problem.overview.anchor, histogram.means
    size, target = (None if column is None else optional.pop(0) for column in (anchor.size, anchor.target))
    return Rows(value, se**2, size=size, target=target)


def look(centre: Centre, typical: float, least_noise: float, rows: Rows) -> tuple[Histogram, Sums | None]:
    """Bin about a centre and, if it has covariates, take the sums for its next step."""
    specification, sample = centre.specification, Sample.of(rows, centre.specification)
    predictor, family, base = specification.predictor, specification.family, _base(specification)
    mean, noise = predictor.to_mean(sample.offset + sample.matrix @ centre.coefficients), rows.noise
    if specification.term is not None:
        noise = noise + sample.offset_variance * family.link.slope(mean) ** 2 / family.variance(mean)
    coordinates = [
        _residual_bin(family, predictor.margin, rows, mean, centre.variance + sample.offset_variance),
        np.log(noise / least_noise) / _NOISE_BIN,
        sample.position / _TREND_BIN,
        *_centre_bin(family, mean),
    ]
    columns = [rows.value - base, np.sqrt(rows.noise), mean - base, sample.position]
    columns += [] if rows.size is None else [rows.size]
    columns += [sample.offset_variance] if specification.term is not None else []
    if not needs_regression(specification):
        return Histogram.of(coordinates, columns), None
    sums = regression_sums(sample, sample.against(centre), MEAN, typical)
    return Histogram.of(coordinates, [*columns, sample.matrix.quadratic(centre.covariance)]), sums


def about(centre: Centre, histogram: Histogram) -> tuple[Sample, Centre]:
    """The cells of `look`, and its centre in the cells' own columns. The rest of it goes in their offsets."""
    specification, (value, se, mean, position, *optional) = centre.specification, histogram.means
    fitted_variance = optional.pop() if needs_regression(specification) else 0.0
    offset_variance = optional.pop() if specification.term is not None else 0.0
    own, base = own_columns(specification), _base(specification)
    start = Centre.at_offset(of_cells(specification), centre.variance)
    start.coefficients[own] = centre.coefficients[own]
    rows = Rows(value + base, se**2, size=optional.pop() if optional else None)
    offset = specification.predictor.to_linear(mean + base)
    sample = as_sample(specification, rows, histogram.counts, offset, position)
    offset = offset - sample.matrix @ start.coefficients
    return replace(
        sample, offset=offset, offset_variance=offset_variance, fitted_variance=fitted_variance
    ), start


def as_sample(
    specification: Specification, cells: Rows, count: Array, offset: Values, position: Array
) -> Sample:
    columns = np.zeros((specification.predictor.intercept + 1, len(cells)))
    columns[-1] = 1
    if specification.trend is not None:
        columns[: specification.trend_width] = specification.trend.basis(position)
    matrix = Matrix(columns, (), len(columns))
    return Sample(cells.value, cells.noise, cells.size, count, position, offset, matrix)


def _base(specification: Specification) -> float:
    """Taken off before summing, as sums of values far from 0 would lose their last digits."""
    return specification.origin if specification.family.has_constant_variance else 0.0


def _residual_bin(family: Family, margin: float, rows: Rows, mean: Values, variance: Values) -> Array:
    """On the link's scale: even bins near the centre, and far out a twentieth as wide as they are far."""
    value = family.inside(with_half_event(family, rows.value, rows.noise), margin)
    mean = family.inside(with_half_event(family, mean, rows.noise), margin)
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
