"""Solve large positive definite equations for several right sides at once."""

from collections.abc import Callable

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.newton import iterations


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
