"""The joint posterior of a result's rows: each row's own, joined by the errors that they share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Mask, Values
from shrinkwise.decisions.prior_error import Reliance, centre_errors, reliance, shape_error, skew_bias
from shrinkwise.errors import whole_number
from shrinkwise.models.group import GroupModel, moderated
from shrinkwise.models.incomplete import filled
from shrinkwise.models.part import CERTAIN, Part
from shrinkwise.posterior import Scaled, SharedError, Summed
from shrinkwise.posterior.draws import MOST_SHARED_BY_PART
from shrinkwise.posterior.search import add_up
from shrinkwise.posterior.shared import Separate
from shrinkwise.posterior.skewed import SkewedMixture
from shrinkwise.results.estimates import Estimates

# Up to this product of two skewnesses and a correlation, a normal shared error keeps chances to about 0.03.
_MOST_SHARED_SKEW = 0.35


@dataclass(frozen=True)
class Joint:
    """On the scale that is shrunk. `mean` is NaN for a row with no posterior."""

    result: Estimates
    mean: Array
    variance: Array
    skewness: Array
    sensitivity: Array
    core_variance: Array
    """That of a row's narrower parts, which no error of its target can exceed."""
    reliance: Reliance

    @staticmethod
    def of(result: Estimates) -> "Joint":
        mean, variance, skewness, sensitivity, core, *rest = result.collect_blocks(_describe, 10)
        mean = np.where(np.isnan(variance), np.nan, mean)
        return Joint(result, mean, variance, skewness, sensitivity, core, Reliance(*rest))

    @cached_property
    def is_pressed(self) -> Mask:
        """Which rows crowd against an end of their range. Moments can't say which of two such is ahead."""
        low, high = self.result.range
        room = np.minimum(self.mean - low, high - self.mean)
        return (room * room < self.variance) & (self.variance > CERTAIN)

    def need_draws(self, first: Codes, second: Codes) -> Mask:
        """Moments can't compare two pressed rows, nor skewed ones that share much of their error."""
        sd = np.sqrt(self.variance)
        correlation = self.shared.covariance(first, second) / sd[first] / sd[second]
        is_skewed = self.skewness[first] * self.skewness[second] * correlation > _MOST_SHARED_SKEW
        return is_skewed | (self.is_pressed[first] & self.is_pressed[second])

    def parts(self, at: Codes) -> SkewedMixture:
        """Each of some rows' posteriors, in a few parts."""
        found = self.result.map_blocks(
            lambda each: (each.at, each.infer().posterior.sliced().coarsened()), at
        )
        count = max(len(each.weights) for _, each in found)
        table = np.zeros((4, count, len(at)), np.float32 if count > 1 else float)
        table[2] = 1
        for places, each in found:
            table[:, : len(each.weights), places] = each.cells
        return SkewedMixture(self.mean[at], np.sqrt(self.variance[at]), *table)

    @property
    def shared(self) -> SharedError:
        """The error that the rows share. No row is given more of it than its own posterior holds."""
        return self._shared[0]

    @property
    def shared_variance(self) -> Array:
        return self._shared[1]

    def draw(self, seed: np.random.SeedSequence, count: int, at: Codes) -> Array:
        """Count × rows. Each block has a stream of its own, so threads change nothing."""
        drawn = self.shared.draw(np.random.default_rng(seed), count).take(at, axis=1)

        def fill(block: Part) -> None:
            rng = np.random.default_rng([*seed.generate_state(2), block.positions[0]])
            known = np.flatnonzero(~np.isnan(self.mean[at[block.at]]))
            places = block.positions[known]
            shared = drawn[:, places], self.shared_variance[at[places]]
            drawn[:, places] = block.infer().posterior[known].draw(rng, count, shared)

        self.result.map_blocks(fill, at)
        certain = ~(self.variance[at] > CERTAIN)
        drawn[:, certain] = self.mean[at[certain]]
        return drawn

    @cached_property
    def _shared(self) -> tuple[SharedError, Array]:
        """Each `by` group has a prior of its own, and so an error of its own. New ones share the overall."""
        fitted, by, every = self.result.fitted, self.result.rows.by, np.arange(len(self.mean))
        errors, variance = [], np.zeros(len(every))
        if by is not None:
            is_fitted = np.append(np.isin(by.names, list(fitted.groups)), False)
            by = replace(by, codes=np.where(is_fitted[by.codes], by.codes, -1))
        for name, members in [(None, every)] if by is None else by.groups():
            if len(at := members[self.reliance.trust[members] > 0]):
                error, variance[at] = self._error_of_fit(fitted.model_for(name), at)
                errors.append((error, at))
        is_whole = len(errors) == 1 and len(errors[0][1]) == len(every)
        return errors[0][0] if is_whole else Separate(errors, len(every)), variance

    def _error_of_fit(self, model: GroupModel, at: Codes) -> tuple[SharedError, Array]:
        assert model.rule is not None
        result, relying = self.result, self.reliance[at]
        rows, seen = moderated(model.noise, result.rows[at]), np.isfinite(relying.log_noise)
        value, noise = np.where(seen, rows.value, np.nan), np.where(seen, rows.noise, np.inf)
        rows = replace(rows, value=value, noise=noise)
        rows = filled(model.design, rows) if model.design.names else rows
        # New rows stand in for those that the fit saw.
        counts = seen * 1.0 if result.in_sample and seen.any() else np.full(len(at), model.count / len(at))
        is_flexible, own = model.rule.parts > 1, model.rule.shared_error(rows)
        errors: list[SharedError] = [] if own is None else [Scaled(own, self.sensitivity[at])]
        if own is not None and is_flexible:
            noise = noise * model.family(result.settings.family).variance(self.mean[at])
            errors += _opposing_error(own, relying, np.fmax(self.variance[at] - noise, 0), noise)
        if own is None or not is_flexible or result.settings.toward == "given":
            sampling, bias = centre_errors(model.design.matrix(rows), relying, counts)
            # A plain or given centre may be off, and only the rows that it was fitted to can show that.
            errors += [sampling] * (own is None) + [bias] * (result.in_sample and rows.move is None)
        elif model.noise and model.noise.pooling and rows.size is not None and result.in_sample:
            errors += [skew_bias(relying, value - self.mean[at], rows.size * seen)] * (rows.move is None)
        room = MOST_SHARED_BY_PART * self.core_variance[at] if is_flexible else self.variance[at]
        centre, taken = _capped(Summed(tuple(errors)), room)
        # The delta method overshoots in far rows. Half of what the centre leaves is still a row's own.
        room = (self.variance[at] - taken) / 2
        shape, more = _capped(shape_error(relying, counts, 3 if is_flexible else 2), room)
        return Summed((centre, shape)), taken + more


def _opposing_error(targets: SharedError, rows: Reliance, excess: Array, noise: Array) -> list[SharedError]:
    """Two arms that may or may not differ either both keep their values or both give way.

    By Tweedie's formula, a row whose posterior variance has an `excess` over its noise moves against its
    target. Rows that make each other's targets then covary by about that, signed like their residuals.
    """
    factor = np.nan_to_num(np.sign(rows.residual) * rows.slope * np.sqrt(2 * excess / noise))
    return [_capped(Scaled(targets, factor), excess)[0]] if excess.any() else []


def _capped(error: SharedError, room: Array) -> tuple[SharedError, Array]:
    """The error, scaled down in the rows where its variance is more than `room`; and its variance then."""
    every = np.arange(len(room))
    variance = np.maximum(error.covariance(every, every), 0)
    allowed = np.fmin(variance, room)
    return Scaled(error, np.sqrt(np.divide(allowed, variance, out=allowed * 0, where=variance > 0))), allowed


def _describe(part: Part) -> tuple[Values, ...]:
    found = part.infer()
    posterior, (trust, *rest) = found.posterior, reliance(part, found)
    usual = found.shrinkage * part.family.link.slope(found.target)
    sensitivity = np.nan_to_num(usual if found.sensitivity is None else found.sensitivity)
    moments = posterior.mean, posterior.variance, posterior.skewed().whole_skewness
    core = np.minimum(1 / add_up(posterior.weights, 1 / posterior.variances), posterior.variance)
    return *moments, sensitivity * posterior.responsiveness, core, trust * posterior.responsiveness, *rest


@np.errstate(all="ignore")
def draws(result: Estimates, count: Any, seed: Any) -> Array:
    """Joint draws of the true values in the user's units, as count × rows."""
    count, sequence = whole_number("count", count, 1), np.random.SeedSequence(whole_number("seed", seed, 0))
    return result.settings.scale.to_user(Joint.of(result).draw(sequence, count, np.arange(len(result))))
