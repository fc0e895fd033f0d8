"""Work out from the options what was observed."""

from collections.abc import Iterator
from dataclasses import MISSING, fields, replace
from typing import Any

import shrinkwise as sw
from shrinkwise.cli.sections import Given, flag_of
from shrinkwise.observations.base import Observed

# The first of these options that was given decides.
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
_ARGUMENTS = {"ratio": "estimate", "input_level": "level"}
_STATED_AT_A_LEVEL = {"lower": "limits", "margin": "margins"}
_PARTNERS = {"successes": "trials", "sd": "n", "lower": "upper", "upper": "lower"}
_NEEDS = {
    "mean": "--mean needs --shape, --noise or --coefficients; with an sd, use --estimate instead",
    "rate": "--rate needs --trials or --exposure",
}
_NOTHING = (
    "say which columns hold what was observed, such as --estimate C --se C, --successes C --trials C, "
    "--count C --exposure C, or --value C --unit C"
)


def observed_from(given: Given) -> Observed:
    decisive = next((name for name in _KINDS if name in given), None)
    if decisive is None:
        raise sw.InputError(next((advice for name, advice in _NEEDS.items() if name in given), _NOTHING))
    kind = _KINDS[decisive]
    arguments = {_ARGUMENTS.get(name, name): value for name, value in given.items()}
    for name in given:
        renamed_onto_another = name in _ARGUMENTS and _ARGUMENTS[name] in given
        if renamed_onto_another or _ARGUMENTS.get(name, name) not in (field.name for field in fields(kind)):
            raise sw.InputError(f"{flag_of(name)} does not go with {flag_of(decisive)}; leave one out")
    for field in fields(kind):
        if field.default is MISSING and field.name not in arguments:
            raise sw.InputError(f"{flag_of(decisive)} needs {flag_of(field.name)}")
    for name, partner in _PARTNERS.items():
        if name in given and partner not in given:
            raise sw.InputError(f"{flag_of(name)} needs {flag_of(partner)}")
    if kind is sw.Normal:
        _require_one_precision(given)
    if kind is sw.Ratio and ("se" in given) == ("lower" in given):
        raise sw.InputError("--ratio needs either --lower and --upper, or the --se of its log")
    if "input_level" in given and not given.keys() & _STATED_AT_A_LEVEL:
        raise sw.InputError("--input-level goes with --lower and --upper, or --margin; did you mean --level?")
    return kind(**arguments)


def renamed(saved: Any, given: Given) -> Observed:
    """What a saved model observes in new rows. Columns that are not named again keep their old names."""
    arguments = {_ARGUMENTS.get(name, name): value for name, value in given.items()}
    used = {name for name, value in vars(saved).items() if value is not None or name == "units"}
    same_kind = "ratio" not in given or saved.is_ratio
    return replace(saved, **arguments) if same_kind and arguments.keys() <= used else observed_from(given)


def at_level(observed: Given, settings: Given) -> Given:
    """`level` is an argument both of limits and of a fit, so --level stands for both."""
    if "level" in settings and observed.keys() & _STATED_AT_A_LEVEL:
        return {"input_level": settings["level"]} | observed
    return observed


def assumed_level(given: Given) -> Iterator[str]:
    """Surveys differ in the level of their margins, and nothing in the file tells it."""
    for name in ("lower", "margin"):
        if given.get(name) is not None:
            level = given.get("input_level") or given.get("level") or 0.95
            yield f"The {_STATED_AT_A_LEVEL[name]} were read as {level * 100:g}% ones (--input-level)."


def _require_one_precision(given: Given) -> None:
    ways = [
        flag_of(name) for name in ("se", "relative_se", "variance", "sd", "lower", "margin") if name in given
    ]
    if len(ways) > 1:
        raise sw.InputError(f"{ways[0]} and {ways[1]} both say how precise the estimates are; leave one out")
    if not ways:
        raise sw.InputError(
            "--estimate needs its precision: --se, --relative-se, --variance, --sd, "
            "--lower and --upper, or --margin"
        )
