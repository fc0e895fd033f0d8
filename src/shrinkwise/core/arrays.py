"""The array types, and the one grouped sum that all summaries are built from."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Codes: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Selection: TypeAlias = slice | Codes | Mask
Values: TypeAlias = Any
"""An array or a number, in a formula that broadcasts over either."""


def sum_by(codes: Codes, values: Values, size: int) -> Array:
    """Sum `values` over the rows that share a code. Unlike `bincount`, `add.at` reads the codes once."""
    sums = np.zeros(size)
    np.add.at(sums, codes, values)
    return sums
