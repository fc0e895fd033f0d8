"""The array types, and the kernels that all summaries are built from."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Codes: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Selection: TypeAlias = slice | Codes | Mask
Values: TypeAlias = Any
"""An array or a number, in a formula that broadcasts over either."""


def slices(size: int, step: int) -> list[slice]:
    """Cut `size` positions into runs of `step`."""
    return [slice(start, start + step) for start in range(0, size, step)]


def joined(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """`numpy.concatenate`, but consecutive slices of one array give a view of it, and cost no memory."""
    first, count = parts[0], sum(map(len, parts))
    for part, following in pairwise(parts):
        is_alike = following.base is first.base and following.strides == first.strides
        end = part.ctypes.data + len(part) * part.strides[0]
        if first.base is None or not is_alike or following.ctypes.data != end:
            return np.concatenate(parts)
    return np.lib.stride_tricks.as_strided(first, (count, *first.shape[1:]), first.strides, writeable=False)


def sum_by(codes: Codes, values: Values, size: int) -> Array:
    """Sum `values` over the rows that share a code. Unlike `bincount`, `add.at` reads the codes once."""
    sums = np.zeros(size)
    np.add.at(sums, codes, values)
    return sums


def summing_by(codes: Codes, size: int) -> Callable[[Values], Array]:
    """`sum_by` for many arrays. If `codes` has columns, each is summed apart.

    Repeated adding to one bin stalls, so runs of a code are summed first.
    """
    if codes.ndim == 2:
        add = summing_by((codes * codes.shape[1] + np.arange(codes.shape[1])).ravel(), size * codes.shape[1])
        return lambda values: add(values.ravel() if np.ndim(values) else values).reshape(size, -1)
    if len(codes) < 4096 or np.count_nonzero(codes[-256:] != codes[-257:-1]) > 32:
        return lambda values: sum_by(codes, values, size)
    starts = np.append(0, np.flatnonzero(codes[1:] != codes[:-1]) + 1)
    lengths, run_codes = np.diff(starts, append=len(codes)), codes[starts]
    return lambda values: sum_by(
        run_codes, np.add.reduceat(values, starts) if np.ndim(values) else values * lengths, size
    )


def dot(weights: Array, values: Array) -> Values:
    """Σ weights·values down the first axis of `values`, for each of its columns if it has any.

    `weights` has the shape of `values`, after any leading axes of its own.
    """
    return weights @ values if values.ndim == 1 else np.einsum("...ij,ij->...j", weights, values)


def pick(values: Array, positions: Values) -> Values:
    """`values[positions]`, where each column of `values`, if it has any, has positions of its own."""
    return values[positions] if values.ndim == 1 else values[positions, np.arange(values.shape[1])]


def norm(sizes: Array) -> float:
    """The root of the sum of squares of numbers that are 0 or more, even if the squares would overflow."""
    largest = sizes.max()
    return float(largest * np.linalg.norm(sizes / largest)) if largest > 0 else 0.0


def arcsinh(x: Array, precision: type[np.floating] = np.float64) -> Array:
    """For finding cells: level beyond 10¹⁸, and near 0 only as exact as 1 is.

    NumPy's own is several times slower than this on a processor without AVX-512.
    """
    x = np.clip(x, -1e18, 1e18, out=np.empty(x.shape, precision))
    found = x * x
    found += 1
    np.sqrt(found, out=found)
    found += np.abs(x)
    return np.copysign(np.log(found, out=found), x, out=found)
