"""Multiple shrinkage: James-Stein toward several targets at once (George 1986)."""

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.estimators.james_stein import scale_correction


def george(distances: Array, rows: int, ceiling: float, df: float) -> Array:
    """How far to move toward each target: ρ·b, given its distance s = Σ(r²/A).

    b = min(ceiling, (p − 2)/s) is James-Stein's. ρ is in proportion to the marginal density that gives that
    rule: exp(−s/2) where b is clipped, and ((p − 2)/es)^((p − 2)/2) elsewhere.
    """
    s, free = np.maximum(distances / scale_correction(df), 1e-100), rows - 2
    b = np.minimum(ceiling, free / s)
    log_density = np.where(b < ceiling, free / 2 * (np.log(free / s) - 1), -s / 2)
    rho = np.exp(log_density - log_density.max())
    return b * rho / rho.sum()
