"""The one error that bad input raises, and the wording that its messages share."""

import difflib
from collections.abc import Iterable
from numbers import Integral


class InputError(ValueError):
    """The data or the options can't be used as given. The message says where, and what to do.

    Parameters
    ----------
    message : str
        It names the column, the row and the value.
    row : int, optional
        The row that the message names, counted from 1. It is kept as the attribute `row`.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> try:
    ...     sw.shrink(sw.Normal([1.0, 2.0], se=[1, -0.3]))
    ... except sw.InputError as error:
    ...     print(error)
    se, row 2: -0.3 is negative; a standard error must be 0 or more
    """

    def __init__(self, message: str, row: int | None = None) -> None:
        super().__init__(message)
        self.row = row


def unknown(kind: str, name: object, known: Iterable[object]) -> InputError:
    """Report a column, method or other name that doesn't exist, with the nearest ones that do."""
    names = [str(each) for each in known]
    folded = {each.casefold(): each for each in names}
    nearest = [folded[each] for each in difflib.get_close_matches(str(name).casefold(), folded)]
    if nearest:
        return InputError(f'unknown {kind} "{name}"; did you mean {quoted(nearest, " or ")}?')
    more = ", ..." if len(names) > 20 else ""
    return InputError(f'unknown {kind} "{name}"; choose from {quoted(names[:20])}{more}')


def quoted(names: Iterable[object], separator: str = ", ") -> str:
    return separator.join(f'"{name}"' for name in names)


def whole_number(name: str, number: object, least: int) -> int:
    if isinstance(number, bool) or not isinstance(number, Integral) or int(number) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {number!r}")
    return int(number)
