"""Numbers written with as many digits as their uncertainty deserves."""

import math


def written(value: float, se: float) -> str:
    """Round `value` to the second digit of its standard error. Empty if it is missing."""
    if math.isnan(value):
        return ""
    if not 0 < se < math.inf or math.isinf(value):
        return f"{value:,.10g}"
    decimals = 1 - math.floor(math.log10(se))
    if decimals <= 9 and abs(value) < 1e15:
        return f"{value:z,.{max(decimals, 0)}f}"
    digits = decimals + math.floor(math.log10(abs(value) or se))
    return f"{value:.{min(max(digits, 1), 16)}e}"


def figure(value: float) -> str:
    """Four significant digits."""
    return written(float(value), abs(float(value)) / 100)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
