"""Numbers written with as many digits as their uncertainty deserves."""

import math


def written(value: float, doubt: float) -> str:
    """Round `value` to the second digit of `doubt`, such as a standard error. Empty if it is missing."""
    if math.isnan(value):
        return ""
    if not 0 < doubt < math.inf or math.isinf(value):
        return f"{value:,.10g}"
    decimals = 1 - math.floor(math.log10(doubt))
    if decimals <= 9 and abs(value) < 1e15:
        return f"{value:z,.{max(decimals, 0)}f}"
    digits = decimals + math.floor(math.log10(abs(value) or doubt))
    return f"{value:.{min(max(digits, 1), 16)}e}"
