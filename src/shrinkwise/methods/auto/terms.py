"""Choose the columns that the centre may depend on, and a robust centre to start from."""

from dataclasses import replace

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.core.design import Design
from shrinkwise.core.rows import Rows
from shrinkwise.methods.auto.sample import Sample, natural_variance, quantile, with_half_event
from shrinkwise.methods.problem import Problem
from shrinkwise.rules.centre import Centre, Terms, Trend, log_size

_ROWS_FOR_TREND = 10
_ROWS_FOR_BENDS = 40
_MEDIAN_CHI_SQUARED = 0.455


def biased_sums(problem: Problem, rows: Rows) -> Array:
    """The sums of the biased estimates and of their squares, on the link's scale, about one value."""
    if rows.biased is None:
        return np.zeros((2, 0))
    gaps = _linear(problem, rows.biased) - _linear(problem, problem.overview.most_value)
    return np.array([gaps.sum(axis=0), (gaps**2).sum(axis=0)])


def choose_terms(problem: Problem, rows: Rows, count: Array, biased: Array) -> Terms:
    family, (mean, squares) = problem.family, biased / count.sum()
    sd = np.sqrt(np.maximum(squares - mean**2, 0))
    # A biased estimate that is constant but for rounding has no slope to find.
    sd[sd <= 1e-7 * np.abs(mean)] = np.inf
    if problem.overview.anchor.shared_noise is not None:
        # A slope would change how much error the target shares with the value.
        sd[:] = np.inf
    mean += _linear(problem, problem.overview.most_value)
    design = Design() if problem.toward == "given" else problem.design
    origin = _linear(problem, _middle(problem, rows, count))
    follows_target = problem.toward in ("given", "biased")
    return Terms(family, problem.margin, design, _trend(rows, count), follows_target, float(origin), mean, sd)


def starting_centre(terms: Terms, sample: Sample) -> Centre:
    """The offset as it is, with the scatter that the median residual suggests."""
    at = sample.against(Centre.at_offset(terms, 0.0))
    excess = quantile(at.gap**2 / _MEDIAN_CHI_SQUARED - at.noise, sample.count, 0.5)
    variance = max(excess, 0.2 * quantile(at.noise, sample.count, 0.5))
    return Centre.at_offset(terms, float(min(variance, natural_variance(terms.family))))


def _linear(problem: Problem, mean: Values) -> Values:
    return problem.family.link.forward(problem.family.inside(mean, problem.margin))


def _middle(problem: Problem, rows: Rows, count: Array) -> float:
    """The median; but most of a table of counts may be 0, so there the mean, with half an event added."""
    if np.isinf(natural_variance(problem.family)):
        return float(quantile(rows.value, count, 0.5))
    weights = count / np.maximum(rows.noise, quantile(rows.noise, count, 0.5))
    mean = weights @ rows.value / weights.sum()
    return float(with_half_event(problem.family, mean, 1 / weights.sum()))


def _trend(rows: Rows, count: Array) -> Trend | None:
    # A unit's own standard error moves with its mean, so its sample size is the safer measure of precision.
    uses_size = rows.size is not None and bool(np.isfinite(log_size(rows, True)).all())
    sizes = log_size(rows, uses_size)
    low, lower, upper, high = quantile(sizes, count, [0.1, 0.3, 0.7, 0.9])
    if count.sum() < _ROWS_FOR_TREND or high - low < 1e-6:
        return None
    ends = np.array([low, high]) + 0.6 * (high - low) * np.array([-1, 1])
    sizes = sizes.clip(*ends)
    middle = np.average(sizes, weights=count)
    sd = np.sqrt(np.average((sizes - middle) ** 2, weights=count))
    knots = np.array([low, lower, upper] if count.sum() >= _ROWS_FOR_BENDS else [])
    low, high = (np.array([sizes.min(), sizes.max()]) - middle) / sd
    trend = Trend(
        uses_size, float(middle), float(sd), float(low), float(high), (knots - middle) / sd, np.zeros(1)
    )
    return replace(trend, averages=trend.columns((sizes - middle) / sd) @ count / count.sum())
