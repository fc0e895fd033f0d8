"""Solve large positive definite equations, by a sparse factorisation or by iteration."""

from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.newton import iterations


def sparse_factor(precision: Any, order: str = "MMD_AT_PLUS_A", **tuning: int) -> Any:
    """With no pivoting, L and the diagonal of U are the LDLᵀ factors of the reordered matrix."""
    from scipy.sparse.linalg import splu

    return splu(precision.tocsc(), order, diag_pivot_thresh=0, options={"SymmetricMode": True}, **tuning)


def conjugate_gradients(
    times: Callable[[Array, Array], Array],
    precondition: Callable[[Array], Array],
    residual: Array,
    tolerance: float,
) -> tuple[Array, Array]:
    """Give x and M·x, where A·x is `residual` and `precondition` multiplies by M⁻¹.

    `times(x, M·x)` is A·x. If A is a posterior precision, `tolerance` is in posterior sds.
    """
    solution, scaled, direction, scaled_direction = np.zeros((4, *residual.shape))
    last, enough = np.inf, None
    for _ in iterations(2000, "the terms' effects"):
        guess = precondition(residual)
        size = np.vecdot(guess.T, residual.T)
        if enough is None:
            enough = tolerance**2 * np.minimum(size, len(residual)) + 1e-24 * size
        if (size <= enough).all():
            break
        direction = guess + size / last * direction
        scaled_direction = residual + size / last * scaled_direction
        product = times(direction, scaled_direction)
        step = (size > enough) * size / np.maximum(np.vecdot(direction.T, product.T), 1e-300)
        solution, scaled = solution + step * direction, scaled + step * scaled_direction
        residual, last = residual - step * product, np.maximum(size, 1e-300)
    return solution, scaled
