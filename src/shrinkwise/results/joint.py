"""The joint posterior of a result's rows: each row's own, joined by the errors that they share."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Values
from shrinkwise.core.rows import Rows
from shrinkwise.errors import InputError
from shrinkwise.models.group import GroupModel, moderated
from shrinkwise.models.incomplete import filled
from shrinkwise.models.part import Part
from shrinkwise.posterior import Loadings, Scaled, SharedError, Summed
from shrinkwise.posterior.shared import Separate
from shrinkwise.posterior.skewed import MOST_PARTS, SkewedMixture
from shrinkwise.results.blocks import blocks
from shrinkwise.results.estimates import Estimates
from shrinkwise.results.prior_error import CentreError, Reliance, reliance, shape_loadings

# Parts × rows of this many draws stay in a core's cache.
_DRAWN_AT_ONCE = 2**17


@dataclass(frozen=True)
class Shared:
    """The error that some rows share, and its variance in each."""

    error: SharedError
    variance: Array


@dataclass(frozen=True)
class Joint:
    """On the scale that is shrunk. `mean` is NaN for a row with no posterior."""

    result: Estimates
    mean: Array
    variance: Array
    skewness: Array
    sensitivity: Array
    reliance: Reliance

    @staticmethod
    def of(result: Estimates) -> "Joint":
        mean, variance, skewness, sensitivity, *rest = result.collect_blocks(_describe, 9)
        return Joint(
            result,
            np.where(np.isnan(variance), np.nan, mean),
            variance,
            skewness,
            sensitivity,
            Reliance(*rest),
        )

    def parts(self, at: Codes) -> SkewedMixture:
        """Each of some rows' posteriors, in a few parts."""

        def coarse(part: Part) -> list[tuple[Codes, SkewedMixture]]:
            return [(each.positions, each.infer().posterior.sliced().coarsened()) for each in blocks(part)]

        found = [
            each for pieces in self.result.fitted.map_parts(coarse, self.result.rows[at]) for each in pieces
        ]
        arrays = np.zeros((4, min(max(len(each.weights) for _, each in found), MOST_PARTS), len(at)))
        arrays[1], arrays[2] = self.mean[at], self.variance[at]
        for places, each in found:
            arrays[:, : len(each.weights), places] = each.arrays
        return SkewedMixture(*arrays)

    def shared(self, at: Codes) -> Shared:
        """No row is given more shared error than its own posterior holds."""
        owner, errors, places = self._owner[at], [], []
        order = np.argsort(owner, kind="stable")
        for these in np.split(order, np.flatnonzero(np.diff(owner[order])) + 1):
            if len(these) and owner[these[0]] >= 0:
                errors.append(self._fits[owner[these[0]]].error(at[these]))
                places.append(these)
        is_whole = len(places) == 1 and len(places[0]) == len(at)
        error = errors[0] if is_whole else Separate(tuple(errors), tuple(places), len(at))
        variance = np.maximum(error.covariance(*[np.arange(len(at))] * 2), 0)
        allowed = np.fmin(variance, self.variance[at])
        return Shared(
            Scaled(error, np.sqrt(np.divide(allowed, variance, out=allowed * 0, where=variance > 0))), allowed
        )

    def draw(self, seed: np.random.SeedSequence, count: int, at: Codes, shared: Shared) -> Array:
        """Count × rows. Each block has a stream of its own, so threads change nothing."""
        drawn = np.array(shared.error.draw(np.random.default_rng(seed), count))

        def fill(part: Part) -> None:
            for block in blocks(part):
                posterior, places = block.infer().posterior, block.positions
                rng = np.random.default_rng([*seed.generate_state(2), places[0]])
                known = np.flatnonzero(~np.isnan(self.mean[at[places]]))
                posterior, places, step = (
                    posterior[known],
                    places[known],
                    max(_DRAWN_AT_ONCE // len(places), 1),
                )
                for start in range(0, count if len(known) else 0, step):
                    errors = drawn[start : start + step, places]
                    drawn[start : start + step, places] = posterior.draw(
                        rng, len(errors), (errors, shared.variance[places])
                    )

        list(self.result.fitted.map_parts(fill, self.result.rows[at]))
        certain = ~(self.variance[at] > np.finfo(float).tiny)
        drawn[:, certain] = self.mean[at[certain]]
        return drawn

    @cached_property
    def _fits(self) -> list["_Fit"]:
        """Each `by` group has a prior of its own, and so an error of its own."""
        fitted, by, relies = self.result.fitted, self.result.rows.by, self.reliance.trust > 0
        groups = [(None, np.arange(len(self.mean)))] if by is None else by.groups()
        return [
            _Fit(self, fitted.groups.get(name or "", fitted.overall), at[relies[at]]) for name, at in groups
        ]

    @cached_property
    def _owner(self) -> Codes:
        owner = np.full(len(self.mean), -1)
        for number, fit in enumerate(self._fits):
            owner[fit.at] = number
        return owner


@dataclass(frozen=True)
class _Fit:
    """The rows that rely on one fitted prior, in order."""

    joint: Joint
    model: GroupModel
    at: Codes

    def error(self, some: Codes) -> SharedError:
        assert self.model.rule is not None
        place, own = self.at.searchsorted(some), self.model.rule.shared_error(self._rows(some))
        centre = self._centre.at(place) if own is None else Scaled(own, self.joint.sensitivity[some])
        return Summed((centre, Loadings(self._shape[place])))

    def _rows(self, at: Codes) -> Rows:
        rows = moderated(self.model.variances, self.joint.result.rows[at])
        if not (seen := np.isfinite(self.joint.reliance.log_noise[at])).all():
            rows = replace(
                rows, value=np.where(seen, rows.value, np.nan), noise=np.where(seen, rows.noise, np.inf)
            )
        return filled(self.model.design, rows) if self.model.design.names else rows

    @cached_property
    def _counts(self) -> Array:
        """New rows stand in for those that the fit saw."""
        seen = np.isfinite(self.joint.reliance.log_noise[self.at])
        in_sample = self.joint.result.in_sample and seen.any()
        return seen * 1.0 if in_sample else np.full(len(seen), self.model.count / len(seen))

    @cached_property
    def _centre(self) -> CentreError:
        result, design = self.joint.result, self.model.design.matrix(self._rows(self.at))
        in_sample = result.in_sample and result.rows.move is None
        return CentreError.of(design, self.joint.reliance[self.at], self._counts, in_sample=in_sample)

    @cached_property
    def _shape(self) -> Array:
        is_flexible = self.model.rule is not None and self.model.rule.parts > 1
        return shape_loadings(self.joint.reliance[self.at], self._counts, 3 if is_flexible else 2)


def _describe(part: Part) -> tuple[Values, ...]:
    found = part.infer()
    whole = found.posterior.skewed().merged()
    usual = found.shrinkage * part.family.link.slope(found.target)
    sensitivity = np.nan_to_num(usual if found.sensitivity is None else found.sensitivity)
    return (
        found.posterior.mean,
        found.posterior.variance,
        whole.skewness[0],
        sensitivity,
        *reliance(part, found),
    )


def draws(result: Estimates, count: Any, seed: Any) -> Array:
    """Joint draws of the true values in the user's units, as count × rows."""
    for name, number, least in (("count", count, 1), ("seed", seed, 0)):
        if isinstance(number, bool) or not isinstance(number, Integral) or number < least:
            raise InputError(f"{name} must be a whole number, {least} or more, not {number!r}")
    with np.errstate(all="ignore"):
        joint, every = Joint.of(result), np.arange(len(result))
        drawn = joint.draw(np.random.SeedSequence(seed), count, every, joint.shared(every))
        user: Array = result.settings.scale.to_user(drawn)
        return user
