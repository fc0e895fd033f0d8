"""Bin a large table by residual and precision, and read the cells back as weighted rows."""

from dataclasses import replace

import numpy as np

from shrinkwise.core.arrays import Array, Values, arcsinh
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
# Before the trend is known, the noise's range is cut into at least this many bins.
_FIRST_NOISE_BINS = 30


def first_look(problem: Problem, middle: float, rows: Rows) -> Histogram:
    """Bin about the target, or else about `middle`, as finely as if the true values didn't vary."""
    family, overview = problem.family, problem.overview
    mean = family.inside(middle if rows.target is None else rows.target, problem.margin)
    span = np.log(overview.most_noise) - np.log(overview.least_noise)
    coordinates = [
        _residual_bin(family, problem.margin, rows, mean, 0),
        np.log(rows.noise / overview.least_noise) / np.clip(span / _FIRST_NOISE_BINS, 1e-3, _NOISE_BIN),
        *([] if rows.size is None else [np.log(np.fmax(rows.size, 1e-9)) / _TREND_BIN]),
        *([] if rows.target is None else _centre_bin(family, mean)),
    ]
    return _histogram(family, middle, coordinates, rows)


def look(centre: Centre, typical: float, least_noise: float, rows: Rows) -> tuple[Histogram, Sums | None]:
    """Bin about a centre and, if it has covariates, take the sums for its next step."""
    specification, sample = centre.specification, Sample.of(rows, centre.specification)
    predictor, family = specification.predictor, specification.family
    mean, noise = predictor.to_mean(sample.offset + sample.matrix @ centre.coefficients), rows.noise
    variances, sums = {}, None
    if specification.term is not None:
        noise = noise + sample.offset_variance * family.link.slope(mean) ** 2 / family.variance(mean)
        variances["offset_variance"] = sample.offset_variance
    if specification.has_regression:
        sums = regression_sums(sample, sample.against(centre), MEAN, typical)
        variances["fitted_variance"] = sample.matrix.quadratic(centre.covariance)
    coordinates = [
        _residual_bin(family, predictor.margin, rows, mean, centre.variance + sample.offset_variance),
        np.log(noise / least_noise) / _NOISE_BIN,
        sample.position / _TREND_BIN,
        *_centre_bin(family, mean),
    ]
    return _histogram(
        family, specification.origin, coordinates, replace(rows, target=mean), **variances
    ), sums


def about(centre: Centre, histogram: Histogram) -> tuple[Sample, Centre]:
    """The cells of `look`, and its centre in the cells' own columns. The rest of it goes in their offsets."""
    specification, own = centre.specification, centre.specification.own_columns
    start = Centre.at_offset(specification.without_covariates(), centre.variance)
    start.coefficients[own] = centre.coefficients[own]
    cells = as_rows(specification.family, specification.origin, histogram)
    sample = as_sample(specification, cells, histogram.counts)
    offset = specification.predictor.to_linear(cells.target) - sample.matrix @ start.coefficients
    variances: dict[str, Values] = {
        name: each for name, each in histogram.means.items() if name.endswith("variance")
    }
    return replace(sample, offset=offset, **variances), start


def as_rows(family: Family, middle: float, histogram: Histogram) -> Rows:
    means, base = histogram.means, middle * family.has_constant_variance
    target = means["target"] + base if "target" in means else None
    return Rows(means["value"] + base, means["se"] ** 2, size=means.get("size"), target=target)


def as_sample(specification: Specification, cells: Rows, count: Array) -> Sample:
    predictor, position = specification.predictor, specification.position(cells)
    columns = np.zeros((predictor.intercept + 1, len(cells)))
    columns[-1] = 1
    if specification.trend is not None:
        columns[: specification.trend_width] = specification.trend.basis(position)
    offset = specification.origin if predictor.offset == "none" else predictor.offset_of(cells)
    matrix = Matrix(columns, (), len(columns))
    return Sample(
        cells.value,
        cells.noise,
        cells.size,
        count,
        position,
        offset,
        matrix,
        predictor.offset_variance(cells),
    )


def _histogram(
    family: Family, middle: float, coordinates: list[Array], rows: Rows, **more: Array
) -> Histogram:
    """Normal values are summed about `middle`, as sums of values far from 0 would lose their last digits."""
    base = middle * family.has_constant_variance
    columns = {"value": rows.value - base, "se": np.sqrt(rows.noise), "size": rows.size, **more}
    columns["target"] = None if rows.target is None else rows.target - base
    return Histogram.of(coordinates, columns)


def _residual_bin(family: Family, margin: float, rows: Rows, mean: Values, variance: Values) -> Array:
    """On the link's scale: even bins near the centre, and far out a twentieth as wide as they are far."""
    value = family.inside(with_half_event(family, rows.value, rows.noise), margin)
    mean = family.inside(with_half_event(family, mean, rows.noise), margin)
    slope = family.link.slope(mean)
    total = rows.noise * (4 * family.variance(mean) / slope / slope) + 4 * variance
    half = (family.link.forward(value) - family.link.forward(mean)) / np.sqrt(total, out=total)
    # Single precision is twice as quick, and plenty for choosing a bin.
    return arcsinh(half, np.float32) * (2 / _RESIDUAL_BIN)


def _centre_bin(family: Family, mean: Array) -> list[Array]:
    """Where the variance depends on the mean, rows with different centres can't share a cell."""
    if family.has_constant_variance:
        return []
    level = np.log(family.variance(mean)) if family.link is IDENTITY else family.link.forward(mean)
    return [level / _CENTRE_BIN]
