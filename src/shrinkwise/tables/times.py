"""Dates, in whichever form a table holds them, as days since 1970."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

_EPOCH, _DAY = datetime(1970, 1, 1, tzinfo=UTC), timedelta(days=1)
_MONTH = re.compile(r"\d{4}-\d\d")


def as_time(cell: Any) -> tuple[float, bool]:
    """A cell's number or its days, and whether it is a date. A time with no zone is taken to be in UTC.

    Raises ValueError or TypeError if it is neither.
    """
    if isinstance(cell, np.datetime64):
        cell = cell.astype("M8[us]").item()
    if isinstance(cell, timedelta):
        return cell / _DAY, False
    # A pandas period.
    cell = getattr(cell, "start_time", cell)
    if not isinstance(cell, date):
        try:
            return float(cell), False
        except ValueError:
            text = str(cell).strip()
            cell = datetime.fromisoformat(f"{text}-01" if _MONTH.fullmatch(text) else text)
    instant = datetime.fromisoformat(cell.isoformat())
    return (instant.replace(tzinfo=instant.tzinfo or UTC) - _EPOCH) / _DAY, True
