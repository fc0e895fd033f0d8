"""Newton's method for the variances of the units and of the groups, one pass a step.

It moves u = log(1 + variance/scale), which is linear near 0 and logarithmic beyond the scale.
The derivatives are forward differences, so a variance may be exactly 0.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.plan import Plan
from shrinkwise.methods.nested.sums import Split, summarise
from shrinkwise.rules.nested import Effects, Nesting

_DELTA = 3e-4
_LONGEST_STEP = 2
_MOST_STEPS = 60


@dataclass(frozen=True)
class Objective:
    """Each array has two entries: for the units, and for the groups."""

    nesting: Nesting
    scale: Array
    restricted: bool
    prior_scale: Array | None = None
    """If given, each log variance has the prior density v/(scale + v)^1.5, which rules out 0 and ∞."""
    outlying_groups: float = 0

    def expand(self, splits: list[Split], place: Array) -> tuple[Array, Array]:
        """The gradient and the curvature of the deviance. `splits` are 0, 1 and 2 steps from `place`."""

        def at(unit_steps: int, group_steps: int) -> float:
            group_variance = self.scale[1] * np.expm1(place[1] + group_steps * _DELTA)
            return splits[unit_steps].criterion(group_variance, self.restricted)

        here = at(0, 0)
        near, far = np.array([[at(1, 0), at(0, 1)], [at(2, 0), at(0, 2)]]) - here
        mixed = at(1, 1) - here - near.sum()
        gradient = (4 * near - far) / (2 * _DELTA)
        curvature = (np.diag(far - 2 * near) + mixed * (1 - np.eye(2))) / _DELTA**2
        if self.prior_scale is None:
            return gradient, curvature
        for power, origin in ((-2, 0), (3, self.prior_scale)):
            slope = np.exp(place) / (np.expm1(place) + origin / self.scale)
            gradient, curvature = gradient + power * slope, curvature + np.diag(power * slope * (1 - slope))
        return gradient, curvature


@dataclass(frozen=True)
class Summit:
    fit: Effects
    curvature: Array
    """Of the deviance, in u."""


def climb(
    objective: Objective, variances: Array, coefficients: Array, effects: Array, tolerance: float
) -> Plan[Summit]:
    """Go on until a step would lower the deviance by less than `tolerance`."""
    nesting, place = objective.nesting, np.log1p(variances / objective.scale)
    longest, last = float(_LONGEST_STEP), np.zeros(2)
    for steps_left in range(_MOST_STEPS, 0, -1):
        tried = (objective.scale[0] * np.expm1(place[0] + _DELTA * np.arange(3))).tolist()
        summaries = yield partial(summarise, nesting, coefficients, effects, tried)
        splits = [Split.of(*each, coefficients, effects) for each in zip(summaries, tried, strict=True)]
        gradient, curvature = objective.expand(splits, place)
        step = _newton_step(place, gradient, curvature)
        fit = splits[0].effects(float(objective.scale[1] * np.expm1(place[1])), objective.outlying_groups)
        move, shift = fit.effects[:-1] - effects, fit.coefficients - coefficients
        if -gradient @ step < tolerance and _is_settled(nesting, splits[0], move, shift):
            return Summit(fit, curvature)
        # A step that turns back has overshot.
        longest = min(longest, np.abs(last).max()) / 2 if step @ last < 0 else min(2 * longest, _LONGEST_STEP)
        least = 0 if objective.prior_scale is None else place / 4
        last = np.maximum(place + step / max(1, np.abs(step).max() / (longest + 1e-300)), least) - place
        place = place + last
        if not nesting.family.has_constant_variance:
            shift, move = _damped(nesting, shift, move, steps_left / _MOST_STEPS)
        coefficients, effects = coefficients + shift, effects + move
    # Counts that some covariates separate have no summit, and an undamped last step could land anywhere.
    return Summit(replace(fit, coefficients=coefficients, effects=np.append(effects, 0)), curvature)


def _damped(nesting: Nesting, shift: Array, move: Array, energy: float) -> tuple[Array, Array]:
    """Keep a step near where the counts were linearised, and nearer as `energy` runs down from 1 to 0.

    Every slope moves every row, so the slopes share one limit.
    """
    reach, shift = _LONGEST_STEP * energy**2, shift.copy()
    slopes = slice(1, 1 + len(nesting.design.kept) if nesting.design else 0)
    shift[slopes] /= max(1, 4 * np.linalg.norm(shift[slopes]) / reach)
    return shift.clip(-reach, reach), move.clip(-reach, reach)


def _is_settled(nesting: Nesting, split: Split, move: Array, shift: Array) -> bool:
    """Whether the sums hold for the new fit too. With counts or a tail, that is not a given."""
    if nesting.family.has_constant_variance and not nesting.outlying:
        return True
    drift = ((move + shift @ split.columns) ** 2 / split.noise).mean()
    still = nesting.family.has_constant_variance or np.abs(shift).max(initial=0) < 3e-3
    return bool(drift < (3e-4 if nesting.outlying else 1e-5) and still)


def _newton_step(place: Array, gradient: Array, curvature: Array) -> Array:
    """Go downhill even where the deviance isn't convex, and hold a variance that presses on 0."""
    step = _downhill(gradient, curvature, np.flatnonzero((place > 0) | (gradient < 0)))
    blocked = (place <= 0) & (step < 0)
    return _downhill(gradient, curvature, np.flatnonzero(~blocked)) if blocked.any() else step


def _downhill(gradient: Array, curvature: Array, free: Codes) -> Array:
    values, vectors = np.linalg.eigh(curvature[np.ix_(free, free)])
    step = np.zeros(2)
    step[free] = -vectors @ (vectors.T @ gradient[free] / np.maximum(np.abs(values), 1e-4))
    return step
