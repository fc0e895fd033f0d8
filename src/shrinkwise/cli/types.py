"""Option values that are more than one word or number."""

import re
from typing import Any

import click


def numbers(text: str) -> tuple[float, ...]:
    return tuple(map(click.FLOAT, text.split(",")))


def bounds(text: str) -> tuple[float | None, ...]:
    ends = [each.strip() for each in text.split(",")]
    if len(ends) != 2:
        raise click.BadParameter(f'"{text}" is not a pair such as 0,100 or 0,')
    return tuple(None if end.lower() in ("", "none") else click.FLOAT(end) for end in ends)


def noise(text: str) -> Any:
    """Read a SciPy distribution as it is written in Python: only its name and numbers, with nothing run."""
    from scipy import stats

    name, *arguments = re.split(r"[(,]", text.replace(" ", "").removesuffix(")").removesuffix("("))
    distribution = getattr(stats, name, None)
    if not isinstance(distribution, stats.rv_continuous | stats.rv_discrete):
        raise click.BadParameter(f'"{name}" is not a distribution in scipy.stats; try t(5) or laplace')
    pairs = [each.rpartition("=") for each in arguments]
    unnamed = [click.FLOAT(number) for key, _, number in pairs if not key]
    named = {key: click.FLOAT(number) for key, _, number in pairs if key}
    try:
        return distribution(*unnamed, **named)
    except TypeError:
        shapes = distribution.shapes or "no shape"
        raise click.BadParameter(f"{name} takes {shapes}, then loc and scale") from None


def coefficients(text: str) -> Any:
    """Read one number, a list, a list by name, or the rows of a matrix."""
    if text == "fitted":
        return text
    if "=" in text:
        pairs = (each.rpartition("=") for each in text.split(","))
        return {name.strip(): click.FLOAT(number) for name, _, number in pairs}
    if ";" in text:
        return list(map(numbers, text.split(";")))
    return numbers(text) if "," in text else click.FLOAT(text)
