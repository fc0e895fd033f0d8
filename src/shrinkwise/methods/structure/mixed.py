"""Fit the terms to rows in memory. The variances, the sites and what is far are found in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Mask, slices
from shrinkwise.core.newton import iterations
from shrinkwise.core.parallel import in_parallel, one_blas_thread
from shrinkwise.core.rows import Rows
from shrinkwise.methods.structure.variances import Criterion, Likelihood
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.terms.base import LevelTerm
from shrinkwise.prior.terms.blocks import BLOCK, by_blocks
from shrinkwise.prior.terms.factor import Factor
from shrinkwise.prior.terms.layout import GREATEST, LEAST, MODEST, Layout
from shrinkwise.prior.terms.series import Series
from shrinkwise.prior.terms.sites import FAR, Sites, excess_variance, surprise
from shrinkwise.prior.terms.slopes import Slopes
from shrinkwise.prior.terms.system import Solution

# The least noise that the arithmetic can bear, as a share of the variance of the values.
_LEAST_NOISE = 1e-9
# Shrinking fewer than three means gains nothing (Stein 1956).
_SHRUNK_SLOPES = 3
# The variances are fitted only to sites whose last change moved their score by less than this, in variances.
# Once they are fixed, it is enough that the sites' weights moved by no more than this share on average.
_STEADY, _STEADY_SHARE = 0.25, 0.005


class Units(NamedTuple):
    """The fit works on (link scale - offset - origin)/unit, where values are about 1."""

    origin: float
    unit: float
    variance: float
    """A robust variance of the values, in these units."""
    noise: float
    """That of a typical row, in these units."""
    usual: float | None = None
    """On a log or logit scale, the table's rate: a row with no event can't tell how noisy it is."""

    @staticmethod
    def of(predictor: Predictor, rows: Rows) -> "Units":
        usual = None
        if predictor.link.name != "identity":
            rate = np.average(rows.value, weights=1 / rows.noise)
            usual = float(predictor.family.inside(rate, predictor.margin))
        sites = Sites.raw(predictor, rows, usual)
        noise = float(np.exp(np.log(sites.noise).mean()))
        values = sites.values - predictor.offset_of(rows)
        origin = float(np.median(values, overwrite_input=True)) if predictor.design else 0.0
        values -= origin
        # Three quarters of a normal distribution are within 1.15 sd.
        sd = float(np.quantile(np.abs(values, out=values), 0.75, overwrite_input=True)) / 1.15
        variance = max(sd**2, noise)
        if usual is not None:
            return Units(origin, 1, variance, noise, usual)
        return Units(origin, variance**0.5, 1, max(noise / variance, _LEAST_NOISE))


@dataclass
class MixedModel:
    """The state of a fit, in `units`. A copy by `replace` starts afresh."""

    predictor: Predictor
    rows: Rows
    terms: Sequence[LevelTerm | Slopes]
    criterion: Criterion
    units: Units
    quick: bool = False
    """Whether the fit is to be spared any great cost of an exact solution."""
    solution: Solution = field(init=False)

    def __post_init__(self) -> None:
        count, units = len(self.rows), self.units
        limits = LEAST if self.quick else MODEST if self.criterion.resistant else GREATEST
        # Belief propagation serves factors well, but can't tell a group's series from those of its units.
        if sum(isinstance(term, Series) for term in self.terms) > 2:
            limits = GREATEST
        self.layout = Layout(
            self.terms, self.predictor.matrix(self.rows), limits, not self.criterion.restricted
        )
        sizes = [min(term.size, 10) if isinstance(term, Slopes) else term.size for term in self.terms]
        # On the scale of a log or a logit, a variance of 1 is already wide, however noisy the rows are.
        scales = np.minimum(units.noise * np.array([count, *sizes]) / count, 1)
        # Levels with no events would send a coefficient, or a variance, to infinity.
        flat, most = (100 if self.criterion.resistant else 1000), 100.0
        if self.predictor.link.name == "identity":
            flat, most = 10**9, 1e13
        elif not np.ptp(self.rows.value):
            # With no event in the whole table, the prior alone keeps its rate near that of half an event.
            flat = 4
        self.likelihood = Likelihood(self.layout, self.criterion, scales, most)
        self.likelihood.widths[self.layout.regression] = np.full(self.predictor.width, float(flat))
        self.offset = np.broadcast_to(self.predictor.offset_of(self.rows) + units.origin, count)
        # The rows' sites; and their noise again, which is greater for a far row.
        self.values, self.noise, self.widened = by_blocks(self._start, count)

    def _start(self, at: slice) -> tuple[Array, Array, Array]:
        values, noise = self._in_units(Sites.raw(self.predictor, self.rows[at], self.units.usual), at)
        # Only the wildest are known before any fit, but those would hide themselves in it.
        excess = excess_variance(values / 2, noise + self.units.variance)
        return values, noise, noise + excess * self.criterion.resistant

    def _in_units(self, sites: Sites, at: slice) -> tuple[Array, Array]:
        unit = self.units.unit
        return (sites.values - self.offset[at]) / unit, np.maximum(sites.noise / unit**2, _LEAST_NOISE)

    @property
    def sites(self) -> Sites:
        return Sites(self.values, self.widened)

    def first_guess(self) -> Array:
        signal = max(self.units.variance - self.units.noise, min(self.units.noise, 4) / 4)
        return self.likelihood.parameters(np.full(self.likelihood.count, signal / self.likelihood.count))

    def solve(self, parameters: Array) -> Solution:
        return self.likelihood.system(parameters, self.widened).solution(self.values)

    def fit(self, parameters: Array, *, fixed: bool = False) -> None:
        """Find `parameters`, unless they are `fixed`; the `variances` that they stand for; and `solution`."""
        is_linear, count = self.predictor.family.has_constant_variance, len(self.rows)
        # The default only needs to be well within its errors. The others are compared digit by digit.
        settled = 4e-3 if self.criterion.penalised or count > 10_000 else 1e-5
        # The more rows, the nearer to quadratic the likelihood, and the more the last step can be trusted.
        least = 1e-10 if is_linear and not self.likelihood.limits.size else 1e-6
        tolerance = min(max(1e-18 * count**3.5, least), 1e-3 * count)
        if self.criterion.penalised or self.layout.nests[1:]:
            tolerance = max(tolerance, 0.02)
        is_settled = is_linear and not self.criterion.resistant
        is_steady, turns, stride, step = is_linear, 0.0, 1.0, np.zeros(len(parameters))
        for turn in iterations(200, "the terms"):
            if is_maximised := is_steady and not fixed:
                self.optimum = self.likelihood.maximise(parameters, self.sites, tolerance)
                last, step = step, self.optimum.parameters - parameters
                # Sites suit only the variances that they were found under, so a step can overshoot.
                stride /= 1 if is_linear or step @ last > -(last @ last) / 2 - 1e-12 else 2
                parameters = self.optimum.parameters - (1 - stride) * step
                self.optimum = replace(self.optimum, parameters=parameters)
            self.parameters, self.variances = parameters, self.likelihood.variances(parameters)
            if turn:
                del self.solution  # Its memory can serve the next.
            self.solution = self.solve(parameters)
            if is_settled:
                return
            # Rows that blame each other would take turns at being far, so the steps are damped ever more.
            move, drift = self._revise(1 / max(1, turns / 2 - 2))
            is_steady = is_linear or drift < _STEADY + fixed * count * _STEADY_SHARE**2 / 2
            if move < settled and (is_steady if fixed else is_maximised):
                return
            turns += 1 if is_steady else 1 / 4
            is_settled = fixed and is_linear and self._settled_apart()

    def _settled_apart(self) -> bool:
        """If all factors are nested, what is far sways only its own group. Settle those, if they are few."""
        layout, factors = self.layout, [term for term in self.terms if isinstance(term, Factor)]
        if layout.nests[1:] or len(layout.blocks) > 1 or not 0 < len(factors) == len(self.terms):
            return False
        widths, is_far, regression = self.likelihood.widths, self.widened > self.noise, layout.regression
        for term in factors:
            is_far |= (widths[term] > 1)[term.codes]
        groups = min(factors, key=lambda term: term.size)
        at = np.flatnonzero((np.bincount(groups.codes[is_far], minlength=groups.size) > 0)[groups.codes])
        if not 0 < len(at) < len(is_far) / 4:
            return False
        terms, bare = [term.at(at) for term in factors], replace(self.predictor, design=None)
        part = replace(self, predictor=bare, rows=self.rows[at], terms=terms)
        part.values -= regression.matrix[at] @ self.solution.effects[regression][0]
        part.fit(part.likelihood.parameters(self.variances), fixed=True)
        self.widened[at] = part.widened
        for term, own in zip(factors, terms, strict=True):
            widths[term][term.codes[at]] = part.likelihood.widths[own][own.codes]
        return True

    def _revise(self, pace: float) -> tuple[float, float]:
        """Revise the sites and what is far.

        Gives the mean square move that will follow, in sds; and that of the variances' score, which a small
        change in every weight can swamp.
        """
        changes, blamed = [], {}
        if self.criterion.resistant:
            changes.append(self._shrink_slopes(pace))
            for term, variance in zip(self.terms, self.variances[1:], strict=True):
                if isinstance(term, Factor):
                    change, blamed[term] = self._widen_levels(term, variance, pace)
                    changes.append(change)
        finest, count, sums = self.layout.nests[0].finest, len(self.rows), np.zeros(3)
        level_pulls, level_weights = np.zeros((2, finest.size))
        revised = in_parallel(partial(self._revise_rows, pace, blamed), slices(count, BLOCK), count)
        for at, (pulls, weights, own) in zip(slices(count, BLOCK), revised, strict=True):
            np.add.at(level_pulls, finest.codes[at], pulls)
            np.add.at(level_weights, finest.codes[at], weights)
            sums += own
        (reweighted, gained, squares), pulled = sums, np.mean(level_pulls**2 / (level_weights + 1e-300))
        return np.max([*changes, pulled, reweighted / count]), gained**2 / (2 * squares + 1e-300)

    def weights_and_pulls(self, at: slice) -> tuple[Array, Array]:
        own = self.variances[0] * self.criterion.has_own_variance
        weights = 1 / (self.widened[at] + self.solution.variance[at] + own)
        return weights, weights * (self.values[at] - self.solution.linear[at])

    def _revise_rows(self, pace: float, blamed: dict[Factor, Mask], at: slice) -> tuple[Array, Array, Array]:
        """Gives the changes in their pulls; their weights w; and the sums of (Δw/w)², Δw and w²."""
        before, pulls = self.weights_and_pulls(at)
        values, noise, unit = self.values[at], self.noise[at], self.units.unit
        excess = self.widened[at] - noise
        linear, prior = self.solution.linear[at], self.solution.variance[at] + self.variances[0]
        if not self.predictor.family.has_constant_variance:
            old = Sites(self.offset[at] + unit * values, unit**2 * noise)
            moments = self.offset[at] + unit * linear, unit**2 * (prior + excess + 1e-12)
            new = old.refined(self.predictor, self.rows[at], *moments)
            values[:], noise[:] = self._in_units(new if pace == 1 else old.toward(new, max(pace, 1 / 3)), at)
        if self.criterion.resistant:
            residual, usual = surprise(self.predictor, values - linear, noise), noise + prior
            far = np.flatnonzero((residual**2 > FAR * usual) | (excess > 0))
            for term, is_blamed in blamed.items():
                far = far[~is_blamed[term.codes[at][far]]]
            step = excess_variance(residual[far], usual[far]) - excess[far]
            excess[far] += np.where(step < 0, 0.7, 1) * pace * step
        self.widened[at] = noise + excess
        weights, new_pulls = self.weights_and_pulls(at)
        change = np.minimum(weights / before - 1, 1)
        return new_pulls - pulls, weights, np.array([change @ change, change @ before, weights @ weights])

    def _widen_levels(self, term: Factor, variance: float, pace: float) -> tuple[float, Mask]:
        """A level that is far from the others gets a prior that reaches it.

        Also gives the levels whose priors have just grown much. Their rows wait to be judged against them.
        """
        means, posterior = self.solution.effects[term]
        widths = self.likelihood.widths.setdefault(term, np.ones(term.size))
        at = np.flatnonzero((means**2 > FAR * (variance - posterior)) | (widths > 1))
        old, is_blamed = widths[at], np.zeros(term.size, bool)
        learnt = np.maximum(1 - posterior[at] / (variance * old), 1e-6)
        raw, noise = means[at] / learnt, posterior[at] / learnt
        if self.predictor.link.name != "identity":
            # A working residual is observed / expected - 1, of which only the logarithm is on the link scale.
            beyond = raw - means[at]
            raw = means[at] + np.sign(beyond) * np.log1p(np.abs(beyond))
        # Of this many normal effects, the furthest is seldom beyond `far` variances.
        far, total = FAR + 2 * np.log(term.size), variance + noise
        excess = np.maximum(excess_variance(raw, total), raw**2 - far * total)
        widths[at] = new = old + pace * (1 + excess / variance - old)
        is_blamed[at] = new > 2 * old
        moved = raw**2 * noise * (1 / (noise + variance * old) - 1 / (noise + variance * new)) ** 2
        return max(moved.sum() / term.size, moved.max(initial=0) / 100), is_blamed

    def _shrink_slopes(self, pace: float) -> float:
        """Several numeric covariates share a normal prior, whose variance is fitted too (MacKay 1992)."""
        regression = self.layout.regression
        slopes, widths = slice(1, len(regression.matrix.numbers)), self.likelihood.widths[regression]
        if len(widths[slopes]) < _SHRUNK_SLOPES:
            return 0.0
        coefficients, covariance = self.solution.effects[regression]
        values, variances = coefficients[slopes], covariance.diagonal()[slopes]
        # As if there were one more slope, a standard error from 0, which keeps the variance above 0.
        squares = values @ values + self.units.noise / len(self.rows)
        step = pace * (max(np.sum(1 - variances / widths[1]) / squares, 1 / widths[0]) - 1 / widths[1])
        widths[slopes] = 1 / (1 / widths[1] + step)
        return float(step**2 * np.mean(values**2 * variances))

    def at(self, positions: Codes) -> "MixedModel":
        terms = [term.at(positions) for term in self.terms]
        return replace(self, rows=self.rows[positions], terms=terms, quick=len(self.layout.nests) > 1)

    @one_blas_thread()
    def with_prior(self) -> "MixedModel":
        """The restricted fit with a prior on the variances, at the same sites. It has no solution yet."""
        model = replace(self, criterion=replace(self.criterion, restricted=True, penalised=True))
        model.values, model.noise, model.widened = self.values, self.noise, self.widened
        variances = np.maximum(self.variances, self.likelihood.scales / 4)
        start = model.likelihood.parameters(variances, self.parameters[len(variances) :])
        model.optimum = model.likelihood.maximise(start, self.sites, 0.02)
        model.parameters = model.optimum.parameters
        return model
