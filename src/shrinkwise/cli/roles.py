"""Which options name columns, and what those columns must hold."""

import re
from collections.abc import Container
from typing import Any

from shrinkwise.cli.sections import Given, flag_of
from shrinkwise.errors import InputError
from shrinkwise.files import Columns
from shrinkwise.observations.places import Neighbours

# Measures are in the units of the estimate.
_MEASURES = {"estimate", "ratio", "rate", "mean", "value", "biased", "truth", "holdout"}
_MEASURES_OR_CONSTANTS = {
    "se",
    "variance",
    "sd",
    "lower",
    "upper",
    "margin",
    "biased_se",
    "toward",
    "above",
    "below",
}
_SPREADS = {"se", "sd", "margin", "biased_se", "relative_se"}
_NUMBERS = {"successes", "count", "numeric_covariates", "control", "total_over", "mean_over", "coordinates"}
_NUMBERS_OR_CONSTANTS = {
    "relative_se",
    "n",
    "df",
    "trials",
    "exposure",
    "weight",
    "weights",
    "loss_weights",
    "error_covariance",
    "total",
    "total_weights",
}
_LABELS = {
    "by",
    "within",
    "unit",
    "categories",
    "label",
    "total_by",
    "among",
    "rank_within",
    "factors",
    "area",
}

_CONSTANTS = _MEASURES_OR_CONSTANTS | _NUMBERS_OR_CONSTANTS
_KEYWORDS = {
    "toward": ("fitted", "ols", "wls"),
    "total": ("raw",),
    "total_over": ("all", "top"),
    "mean_over": ("all", "top"),
}


def columns_named(given: Given) -> Columns:
    if near := given.get("near"):
        given = given | {
            "area" if isinstance(near, Neighbours) else "coordinates": [*near.columns().values()]
        }
    keywords = [given[option] for option, words in _KEYWORDS.items() if given.get(option) in words]
    return Columns(
        measures=_named(given, _MEASURES | _MEASURES_OR_CONSTANTS),
        numbers=_named(given, _NUMBERS | _NUMBERS_OR_CONSTANTS),
        labels=_named(given, _LABELS),
        covariates=[
            name for name in _named(given, {"covariates", "over"}) if name not in given.get("categories", ())
        ],
        optional=[*keywords, *filter(_looks_like_a_number, _named(given, _CONSTANTS))],
        percentages=_named(given, {"relative_se"}),
        spreads=_named(given, _SPREADS),
    )


def as_arguments(given: Given, columns: Container[str]) -> Given:
    """Turn options into Python arguments, once the table's `columns` tell a number from a name."""

    def argument(option: str, value: Any) -> Any:
        if isinstance(value, tuple) and option != "coefficients":
            several = [argument(option, each) for each in value]
            return several[0] if len(several) == 1 else several
        if _role(option) not in _CONSTANTS or value in columns or not _looks_like_a_number(value):
            return value
        try:
            return float(value)
        except ValueError:
            raise InputError(
                f'{flag_of(option)} "{value}": write a plain number with a decimal point, such as 0.05 for 5%'
            ) from None

    return {option: argument(option, value) for option, value in given.items()}


def _named(given: Given, roles: Container[str]) -> list[str]:
    values = (value for option, value in given.items() if _role(option) in roles)
    unnamed = ([*value.values()] if isinstance(value, dict) else value for value in values)
    listed = (each for value in unnamed for each in (value if isinstance(value, tuple | list) else [value]))
    return [each for each in listed if isinstance(each, str)]


def _role(option: str) -> str:
    return option.removeprefix("holdout_")


def _looks_like_a_number(text: str) -> bool:
    return bool(re.fullmatch(r"(?i)\s*[+-]?([.,]?\d[\d.,_]*(e[+-]?\d+)?\s*%?|inf|infinity|nan)\s*", text))
