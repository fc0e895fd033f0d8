"""Turn options into the columns to read, and into the library's arguments."""

import re
from collections.abc import Container, Iterator
from dataclasses import MISSING, fields, replace
from typing import Any

import shrinkwise as sw
from shrinkwise.cli.options import NAMING_COLUMNS
from shrinkwise.cli.sections import Given, flag_of
from shrinkwise.errors import InputError
from shrinkwise.files import Role, Roles
from shrinkwise.observations.base import Observed

_NUMBER = re.compile(r"(?i)\s*[+-]?([.,]?\d[\d.,_]*(e[+-]?\d+)?\s*%?|inf|infinity|nan)\s*")
_ROWS = ("all", "top")
_KEYWORDS = {"toward": ("fitted", "ols", "wls"), "total": ("raw",), "total_over": _ROWS, "mean_over": _ROWS}

# The first of these options that was given decides what was observed.
_KINDS: dict[str, Any] = {
    "value": sw.Grouped,
    "estimate": sw.Normal,
    "ratio": sw.Ratio,
    "successes": sw.Binomial,
    "trials": sw.Binomial,
    "dispersion": sw.NegativeBinomial,
    "count": sw.Poisson,
    "exposure": sw.Poisson,
    "shape": sw.Gamma,
    "noise": sw.LocationScale,
    "coefficients": sw.Quadratic,
}
_RENAMED = {"ratio": "estimate", "input_level": "level"}
_PRECISIONS = ("se", "relative_se", "variance", "sd", "lower", "margin")
_ANY_PRECISION = "--se, --relative-se, --variance, --sd, --lower and --upper, or --margin"
# An option, those of which it needs one, and what to say if it has none.
_NEEDS = (
    ("rate", _KINDS, "needs --trials or --exposure"),
    ("mean", _KINDS, "needs --shape, --noise or --coefficients; with an sd, use --estimate instead"),
    ("successes", ["trials"], "needs --trials"),
    ("sd", ["n"], "needs --n"),
    ("lower", ["upper"], "needs --upper"),
    ("upper", ["lower"], "needs --lower"),
    ("estimate", _PRECISIONS, f"needs its precision: {_ANY_PRECISION}"),
    ("ratio", _PRECISIONS, "needs either --lower and --upper, or the --se of its log"),
    ("input_level", ["lower", "margin"], "goes with --lower and --upper, or --margin; did you mean --level?"),
)


def columns_named(given: Given) -> Roles:
    columns: Roles = {}
    for name, role in _roles(given):
        columns[name] = columns.get(name, role) | role
    for name in given.get("categories") or ():
        columns[name] &= ~Role.COVARIATE
    return columns


def _roles(given: Given) -> Iterator[tuple[str, Role]]:
    for key, option in NAMING_COLUMNS.items():
        value = list(value.values()) if isinstance(value := given.get(key), dict) else value
        for name in value if isinstance(value, tuple | list) else [value]:
            if isinstance(name, str) and option.role:
                may_be_none = name in _KEYWORDS.get(key, ()) or _may_be_a_number(key, name)
                yield name, option.role | Role.OPTIONAL if may_be_none else option.role
    if near := given.get("near"):
        role = Role.LABEL if isinstance(near, sw.Neighbours) else Role.NUMBER
        yield from ((name, role) for name in near.columns().values() if isinstance(name, str))


def _may_be_a_number(key: str, text: str) -> bool:
    return key in NAMING_COLUMNS and NAMING_COLUMNS[key].metavar == "X" and bool(_NUMBER.fullmatch(text))


def as_arguments(given: Given, columns: Container[str]) -> Given:
    """Turn options into Python arguments, once the table's `columns` tell a number from a name."""

    def argument(key: str, value: Any) -> Any:
        if isinstance(value, tuple) and key in NAMING_COLUMNS:
            several = [argument(key, each) for each in value]
            return several[0] if len(several) == 1 else several
        try:
            return float(value) if _may_be_a_number(key, value) and value not in columns else value
        except ValueError:
            advice = "write a plain number with a decimal point, such as 0.05 for 5%"
            raise InputError(f'{flag_of(key)} "{value}": {advice}') from None

    return {key: argument(key, value) for key, value in given.items()}


def observed_from(given: Given) -> Observed:
    """Work out from the options what was observed."""
    decisive = next((name for name in _KINDS if name in given), "")
    takes = fields(_KINDS[decisive]) if decisive else ()
    for name in given if decisive else ():
        if _RENAMED.get(name) in given or _RENAMED.get(name, name) not in (field.name for field in takes):
            raise InputError(f"{flag_of(name)} does not go with {flag_of(decisive)}; leave one out")
    for name, others, complaint in _NEEDS:
        if name in given and given.keys().isdisjoint(others):
            raise InputError(f"{flag_of(name)} {complaint}")
    if not decisive:
        raise InputError(
            "say which columns hold what was observed, such as --estimate C --se C, "
            "--successes C --trials C, --count C --exposure C, or --value C --unit C"
        )
    if len(ways := [flag_of(name) for name in _PRECISIONS if name in given]) > 1:
        raise InputError(f"{ways[0]} and {ways[1]} both say how precise the estimates are; leave one out")
    arguments = {_RENAMED.get(name, name): value for name, value in given.items()}
    for field in takes:
        if field.default is MISSING and field.name not in arguments:
            raise InputError(f"{flag_of(decisive)} needs {flag_of(field.name)}")
    return _KINDS[decisive](**arguments)


def renamed(saved: Any, given: Given) -> Observed:
    """What a saved model observes in new rows. Columns that are not named again keep their old names."""
    arguments = {_RENAMED.get(name, name): value for name, value in given.items()}
    used = {name for name, value in vars(saved).items() if value is not None or name == "units"}
    same_kind = "ratio" not in given or saved.is_ratio
    return replace(saved, **arguments) if same_kind and arguments.keys() <= used else observed_from(given)
