"""Recognise the rows that were in the fit, which need predictions that leave them out. A new row doesn't."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.labels import Labels, Names
from shrinkwise.core.rows import Rows
from shrinkwise.prior.terms.blocks import by_blocks, remembered
from shrinkwise.prior.terms.factor import find_keys

Bits = NDArray[np.uint64]

_ODD = np.uint64(0x9E3779B97F4A7C15)
# One key in so many is indexed, to find where in the table a run of its rows starts.
_STRIDE = 256


@dataclass(frozen=True)
class Seen:
    """In the order of the fit's rows."""

    keys: Codes
    """A hash of everything in the row."""
    occasions: Codes | None
    """With times, a hash of all but what was observed. A revised value is still the same observation."""
    linear: Array
    variance: Array

    @staticmethod
    def of(rows: Rows, linear: Array, variance: Array) -> "Seen":
        hashes = by_blocks(lambda at: _hashes(rows[at]), len(rows))
        return Seen(hashes[0], None if rows.time is None else hashes[1], linear, variance)

    def recall(self, rows: Rows, forecast: Callable[[Rows], tuple[Array, Array]]) -> tuple[Array, Array]:
        """Each row's prediction and its variance. Those of a new row come from `forecast`."""
        if not len(self.keys):
            return forecast(rows)
        found = self.find(rows)
        linear, variance = self.linear[found], self.variance[found]
        if not isinstance(found, slice) and len(new := np.flatnonzero(found < 0)):
            linear[new], variance[new] = forecast(rows[new])
        return linear, variance

    def find(self, rows: Rows) -> Codes | slice:
        """Each row's position, or -1. Rows that come as they came to the fit need no search."""
        keys, *occasions = _hashes(rows)
        landmarks = _search(self.keys, keys[:_STRIDE], _STRIDE)
        for at in np.flatnonzero(landmarks >= 0)[:8]:
            start = landmarks[at] - at
            if start >= 0 and np.array_equal(self.keys[run := slice(start, start + len(keys))], keys):
                return run
        found = _search(self.keys, keys)
        if rows.time is not None and self.occasions is not None:
            revised = np.flatnonzero((found < 0) & np.isfinite(rows.value + rows.noise + rows.time))
            if len(revised):
                found[revised] = _search(self.occasions, occasions[0][revised])
        return found


@remembered
def _sorted(step: int, keys: Codes) -> tuple[Codes, Codes]:
    order = np.argsort(keys[::step]) * step
    return keys[order], np.append(order, -1)


def _search(known: Codes, keys: Codes, step: int = 1) -> Codes:
    """Each key's position among one in `step` of those `known`, or -1."""
    in_order, positions = _sorted(step, known)
    return positions[find_keys(in_order, keys)]


def cell_keys(rows: Rows) -> Codes:
    """A hash of each row's levels and time."""
    factors = () if rows.factors is None else rows.factors.labels
    return _hash(np.zeros(len(rows), np.uint64), rows.within, rows.area, rows.time, *factors).view(np.intp)


def _hashes(rows: Rows) -> list[Codes]:
    """The keys; and with times, the occasions."""
    occasions = cell_keys(rows).view(np.uint64)
    if rows.place is not None:
        occasions = _hash(occasions, *(_rounded(rows.place) if rows.place.shape[1] == 3 else rows.place).T)
    if rows.target is not None:
        occasions = _hash(occasions, _rounded(rows.target))
    if rows.covariates is not None:
        occasions = _hash(occasions, *_rounded(rows.covariates.numbers).T, *rows.covariates.categories)
    keys = _hash(occasions, _rounded(rows.value)) + _bits(_rounded(rows.noise))
    return [each.view(np.intp) for each in ([keys] if rows.time is None else [keys, occasions])]


def _rounded(numbers: Array) -> Array:
    """To ten digits. The rest may differ with the machine, the order of a sum, or a file's format."""
    bits = numbers.astype(float, copy=False).view(np.uint64) + np.uint64(2**17)
    return (bits & ~np.uint64(2**18 - 1)).view(float)


def _hash(bits: Bits, *columns: Labels | Array | None) -> Bits:
    for column in columns:
        if column is not None:
            own = _name_bits(column.names)[column.codes] if isinstance(column, Labels) else _bits(column)
            bits = scramble(bits + own)
    return bits


def scramble(bits: Bits) -> Bits:
    """Spread each bit over the others, one to one."""
    bits = (bits ^ (bits >> np.uint64(32))) * _ODD
    return (bits ^ (bits >> np.uint64(29))) * _ODD


def _bits(numbers: Array) -> Bits:
    """Each zero has the same bits, and so has each NaN."""
    return np.fmax(numbers + 0.0, -np.inf).view(np.uint64)


@remembered
def _name_bits(names: Names) -> Bits:
    """From the letters, as codes differ between tables. The zeros that pad a name add nothing.

    The last is for a missing label.
    """
    letters = np.ascontiguousarray(names).view(np.uint32).reshape(len(names), names.itemsize // 4)
    weights = scramble(np.arange(1, letters.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    return np.append(letters @ weights + _ODD, np.uint64(0))
