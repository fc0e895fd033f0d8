"""The term that `near` asks for."""

import numpy as np

from shrinkwise.core.rows import Rows, Structure
from shrinkwise.prior.terms.base import Term


def place_terms(rows: Rows, structure: Structure, plain: bool) -> list[Term]:
    """None unless some row has a place. SciPy's trees and sparse solvers are loaded only then."""
    if rows.place is not None and not np.isnan(rows.place).all():
        from shrinkwise.prior.terms.place import Places

        return [Places(f"place ({structure.near})", rows.place, plain)]
    if rows.area is not None and structure.neighbours is not None and rows.area.codes.max() >= 0:
        from shrinkwise.prior.terms.neighbours import Areas, Map

        whole = Map(structure.neighbours, rows.area.compact().names)
        return [Areas(f"neighbours of {structure.near}", rows.area, whole)]
    return []
