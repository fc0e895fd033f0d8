"""The types of the options that several calls share, and the checks that need no rows."""

import math
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias, cast, get_args

from shrinkwise.errors import InputError, unknown
from shrinkwise.methods.problem import Toward
from shrinkwise.models.settings import Scale
from shrinkwise.observations.base import number, one_number
from shrinkwise.observations.layout import Layout
from shrinkwise.tables.columns import Columns

MethodName: TypeAlias = Literal[
    "auto",
    "npmle",
    "ure",
    "ure-monotone",
    "ml",
    "reml",
    "moments",
    "dersimonian-laird",
    "buhlmann-straub",
    "james-stein",
    "james-stein-unclipped",
    "minimax",
    "inverse-variance",
    "pooled",
    "naive",
]
RegressionName: TypeAlias = Literal["regress", "regress-monotone"]
Target: TypeAlias = Literal["fitted", "ols", "wls"]
Sizes: TypeAlias = Literal["fixed", "adaptive"]
Bounds: TypeAlias = tuple[float | None, float | None]


class _DefaultTarget(str):
    """The word "fitted" when the caller didn't say it, and so can't have meant a column."""


class _AsFitted:
    def __repr__(self) -> str:
        return "<as in the fit>"


FITTED = _DefaultTarget("fitted")
AS_FITTED: Any = _AsFitted()


def given_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a public function's `locals()` that the caller set."""
    return {name: value for name, value in arguments.items() if value is not None and value is not FITTED}


def kind_of_target(layout: Layout, columns: Columns) -> Toward:
    if layout.biased is not None:
        return "biased"
    if layout.toward is None:
        return "fitted"
    if isinstance(layout.toward, str) and layout.toward in get_args(Target):
        if columns.has(layout.toward):
            raise InputError(f'toward="{layout.toward}" is both a keyword and a column; rename the column')
        return cast(Target, layout.toward)
    if isinstance(layout.toward, str) and not columns.has(layout.toward):
        raise unknown("target", layout.toward, [*get_args(Target), *columns.names])
    if one_number(layout.toward) is not None:
        number(layout.toward, "toward", -math.inf)
    return "given"


def checked_sizes(sizes: Sizes | None) -> Sizes | None:
    if sizes is None or (isinstance(sizes, str) and sizes in get_args(Sizes)):
        return sizes
    raise InputError(
        'sizes says how the sample sizes came about, "fixed" or "adaptive", or is left out if that is not '
        "known; the sizes themselves go with what was observed, as n or trials"
    )


def checked_bounds(bounds: Bounds | None, scale: Scale, possible: tuple[float, float]) -> tuple[float, float]:
    if bounds is None:
        return -math.inf, math.inf
    if not isinstance(bounds, tuple | list) or len(bounds) != 2:
        raise InputError(f"bounds must be a pair such as (0, None), not {bounds!r}")
    low, high = (
        end if given in (None, end) else float(scale.from_user(number(given, "a bound", -math.inf)))
        for given, end in zip(bounds, (-math.inf, math.inf), strict=True)
    )
    if not max(low, possible[0]) < min(high, possible[1]):
        raise InputError(f"bounds {bounds!r} leave no possible value; give the lower bound first")
    return low, high
