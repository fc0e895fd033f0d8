"""A conjugate prior's parameters, as a textbook or a SQL query has them."""

import math

from shrinkwise.families import Family


def conjugate_name(family: Family) -> str:
    """The kind of the conjugate prior, which the variance function decides (Morris 1982)."""
    v0, v1, v2 = family.coefficients
    if v0 or not family.has_likelihood:
        return "normal"
    return "beta" if v2 < 0 else "gamma" if not v2 else "beta prime" if v1 else "inverse gamma"


def conjugate_parameters(family: Family, mean: float | None, spread: float) -> dict[str, float]:
    """Name the parameters of the prior with this mean and spread.

    If `mean` is None, as when it differs from row to row, only what the rows share is given.
    A family that only stands in for a variance function has no textbook prior.
    """
    if not family.has_likelihood or family.is_quasi or not 0 < spread < math.inf:
        return {}
    v2, size, m = family.coefficients[2], 1 / float(spread), math.nan if mean is None else float(mean)
    match conjugate_name(family):
        case "normal":
            found = {"mean": m, "sd": math.sqrt(spread)}
        case "beta":
            found = {"alpha + beta": size} if mean is None else {"alpha": m * size, "beta": (1 - m) * size}
        case "gamma":
            found = {"shape": m * size, "rate": size}
        case "beta prime":
            found = {"alpha": m * size, "beta": 1 + size / v2, "scale": 1 / v2}
        case _:
            found = {"shape": 1 + size / v2, "scale": m * size / v2}
    return {name: value for name, value in found.items() if not math.isnan(value)}
