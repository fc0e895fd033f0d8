"""Newton's method, for roots and for maxima, and the one way that an iteration says it didn't converge."""

import warnings
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias, TypeVar

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Values
from shrinkwise.core.plan import Plan, run
from shrinkwise.core.rows import Rows

_LONGEST_STEP = 3
# Far out on an exponential, Newton's steps are even and still sound. After so many, the slope is in doubt.
_PATIENCE = 50
T = TypeVar("T")
Expansion: TypeAlias = tuple[Values, Array, Array]
"""A function's height, its gradient, and its information: minus its matrix of second derivatives."""


class ConvergenceWarning(RuntimeWarning):
    """An iteration ran out of steps. Its last values were used, and may be less accurate than usual.

    Examples
    --------
    To stop a nightly job instead:

    >>> import warnings
    >>> import shrinkwise as sw
    >>> with warnings.catch_warnings(action="error", category=sw.ConvergenceWarning):
    ...     fit = sw.shrink(sw.Normal([2.0, -1.0, 0.5, 4.0], se=1))
    """


def iterations(most: int, what: str) -> Iterator[int]:
    """Count the steps of a loop that is to be left by `break` or `return`, and warn if it isn't."""
    yield from range(most)
    message = f"{what} did not converge in {most} steps; the results may be less accurate than usual"
    warnings.warn(message, ConvergenceWarning, stacklevel=2)


def find_roots(
    function: Callable[[Array, Codes], tuple[Array, Array]],
    start: Values,
    what: str,
    *,
    tolerance: Values,
    low: Values = -np.inf,
    high: Values = np.inf,
    scale: Values = 1.0,
) -> Array:
    """Find where each of many rising functions is within `tolerance` of 0, between `low` and `high`.

    `function(x, which)` gives the values and slopes of those that `which` numbers: the unfinished ones.
    A step that leaves the bracket, or is slow, is replaced by bisection; or with no bracket yet, by a
    stride that starts at `scale` and doubles. A function with no root in the bracket gets the nearer end.
    """
    found = np.array(start, float, ndmin=1)
    _, low, high, tolerance, stride = np.broadcast_arrays(found, low, high, tolerance, scale)
    which: Values = np.arange(len(found))
    x: Values = np.clip(found, low, high)
    last_step: Values = np.full(len(found), np.inf)
    for step in iterations(200, what):
        found[which] = x
        value, slope = function(x, which)
        low, high = np.where(value < 0, x, low), np.where(value < 0, high, x)
        going = np.flatnonzero((np.abs(value) > tolerance) & (high - low > 1e-15 * (np.abs(x) + stride)))
        if not len(going):
            break
        which, x, value, slope, low, high, tolerance, stride, last_step = (
            each[going] for each in (which, x, value, slope, low, high, tolerance, stride, last_step)
        )
        with np.errstate(all="ignore"):
            newton, middle = x - value / slope, (low + high) / 2
        is_open = ~np.isfinite(middle)
        may_be_slow = is_open & (step < _PATIENCE)
        trusted = (low < newton) & (newton < high) & (may_be_slow | (np.abs(newton - x) <= last_step / 2))
        moved = np.where(trusted, newton, np.where(is_open, x - np.sign(value) * stride, middle))
        x, last_step, stride = moved, np.abs(moved - x), np.where(is_open & ~trusted, 2 * stride, stride)
    return found


@dataclass(frozen=True)
class Optimum:
    """`height` and `information` are from just before the last, negligible step."""

    parameters: Array
    height: Values
    information: Array


@dataclass(frozen=True)
class Newton:
    """Maximise a smooth function of a vector.

    Each step goes uphill even where the function isn't concave, stays between `low` and `high`, moves no
    parameter by more than a few units, and is cut back until it gains. The search ends when a step
    promises less than `tolerance`. That step is still taken, and squares the error.
    """

    what: str
    low: Values = -np.inf
    high: Values = np.inf
    tolerance: float = 1e-4
    most_steps: int = 100

    def maximise(self, expand: Callable[[Array], Expansion], start: Array) -> Optimum:
        return run(self._search(lambda parameters: parameters, start), expand)

    def maximise_sum(self, expand: Callable[[Array, Rows], Expansion], start: Array) -> Plan[Optimum]:
        """The same for a sum over the rows, at one pass a step."""
        return self._search(lambda parameters: partial(expand, parameters), start)

    def _search(self, ask: Callable[[Array], T], start: Array) -> Generator[T, Expansion, Optimum]:
        best = np.clip(start, self.low, self.high)
        height, gradient, information = yield ask(best)
        step = self._step(best, gradient, information)
        for _ in iterations(self.most_steps, self.what):
            trial = np.clip(best + step, self.low, self.high)
            if not gradient @ step >= self.tolerance:
                return Optimum(trial, height, information)
            found = yield ask(trial)
            if found[0] >= height:
                best, (height, gradient, information) = trial, found
                step = self._step(best, gradient, information)
            else:
                step = step / 3
        return Optimum(best, height, information)

    def _step(self, parameters: Array, gradient: Array, information: Array) -> Array:
        """Hold a parameter at its bound if the gradient presses it there, or else the others' steps do."""
        at_low, at_high = parameters <= self.low, parameters >= self.high
        held = np.where(gradient < 0, at_low, at_high)
        step = _uphill(gradient, information, held)
        if (blocked := ~held & np.where(step < 0, at_low, at_high)).any():
            step = _uphill(gradient, information, held | blocked)
        return step / max(1, np.abs(step).max(initial=0) / _LONGEST_STEP)


def _uphill(gradient: Array, information: Array, held: Values) -> Array:
    """Newton's step in the free parameters, with each eigenvalue of the information made positive."""
    scale = ~held / (np.sqrt(np.abs(information.diagonal())) + 1e-12)
    values, vectors = np.linalg.eigh(information * scale[:, None] * scale)
    return scale * (vectors @ ((gradient * scale) @ vectors / np.maximum(np.abs(values), 1e-10)))
